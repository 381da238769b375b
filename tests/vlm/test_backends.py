"""The real SDKs against a scripted server on loopback."""

import logging
import time
import traceback
from dataclasses import replace
from email.utils import formatdate
from threading import Barrier

import google.auth
import pytest
import torch
from comfy_server import free_port, wait_for
from google.oauth2.credentials import Credentials
from vlm_server import BACKENDS, KEY, Raw, Say, boxes, scripted_server, set_up_endpoints

from cropper_core import ReplyError, VLMError
from cropper_core.method.notation import BoxForm, Notation
from cropper_core.method.replies import read_boxes
from cropper_core.results import Usage
from cropper_core.support.threads import in_flight
from cropper_core.vlm import cache, retries
from cropper_core.vlm.client import VLM, chosen_endpoint, workflow_endpoint
from cropper_core.vlm.endpoints import endpoints, find_endpoint
from cropper_core.vlm.messages import Request

JSON = Notation(tuples=False)
REQUEST = Request(("one ", b"\xff\xd8a", "two ", b"\xff\xd8b", "three "), ("four",), BoxForm(JSON, 2))
GOOD = boxes((0, 0, 500, 500), (100, 200, 900, 1000))

each_backend = pytest.mark.parametrize("backend", BACKENDS)


def ask(name, url=None, model=None, **settings):
    vlm = VLM(chosen_endpoint(name, url, model), torch.device("cpu"), **settings)
    return vlm.ask(REQUEST, lambda reply: read_boxes(reply, JSON)[0], 2)


def cancel_once_asked(server):
    def poll():
        if server.calls:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(in_flight(ask, ["compatible"] * 3, 1, poll))


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(retries, "pause", asked.append)
    return asked


@pytest.mark.slow
@each_backend
def test_a_question_and_its_answer(server, backend):
    server.script = [GOOD]
    answer = ask(backend)
    [call] = server.calls
    assert answer.found.tolist() == [[0, 0, 0.5, 0.5], [0.1, 0.2, 0.9, 1]] and answer.usage == Usage(1, 2, 700, 30)
    assert call.text == "one two three four" and call.images == [b"\xff\xd8a", b"\xff\xd8b"]
    assert [type(part) for part in call.parts][:5] == [str, bytes, str, bytes, str]
    assert KEY in call.headers["x-goog-api-key" if backend == "gemini" else "authorization"]
    sent = str(call.body)
    assert "'maximum': 1000" in sent and "temperature" not in sent and "candidateCount" not in sent
    assert ("max_completion_tokens" in sent) == (backend == "openai")
    ask(backend, temperature=0.25)
    assert "'temperature': 0.25" in str(server.calls[1].body)


def test_vertex_signs_in_with_googles_credentials(server, home, monkeypatch):
    monkeypatch.setattr(google.auth, "default", lambda **_: (Credentials("dummy-token"), "other"))
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    (home / "endpoints.ini").write_text(
        f"[work]\nbackend=vertex\nproject=mine\nlocation=europe-west4\nurl={server.url}"
    )
    assert len(ask("work").found) == 2
    [call] = server.calls
    assert "/projects/mine/locations/europe-west4/publishers/google/models/gemini" in call.path
    assert call.headers["authorization"] == "Bearer dummy-token" and KEY not in str(call.headers)


@pytest.mark.slow
@each_backend
@pytest.mark.parametrize(
    ("say", "message"),
    [
        (Say(" "), "empty reply"),
        (Say(GOOD[:-12], "length"), "was cut off"),
        (Say(f"Okay, example 1 has {GOOD}, so I", "length"), "was cut off"),
        (Say("A woman in a street."), "no usable box: 'A woman"),
        (Say(f"I can't help with that. You asked for {GOOD}"), "declined, and gave no usable box"),
        (Say(boxes((0, 0, 0, 0))), "no usable box"),
        (Say(GOOD + " " * 100_000), "over 100000 characters"),
    ],
)
def test_each_bad_reply_has_its_message_and_is_not_cached(server, backend, say, message):
    server.script = [say, GOOD]
    with pytest.raises(ReplyError, match=message):
        ask(backend)
    assert ask(backend).usage.calls == 1


@pytest.mark.parametrize(("backend", "finish"), [("gemini", "blocked"), ("gemini", "SAFETY"), ("openai", "blocked")])
def test_a_blocked_reply(server, backend, finish):
    server.script = [Say("", finish)]
    with pytest.raises(ReplyError, match=r"blocked the request \((SAFETY|content filter)\)"):
        ask(backend)


def test_errors_inside_an_answer(server, waits):
    server.script = [
        Raw(200, {"error": {"code": 429}}),
        Raw(400, {"error": {"code": "content_filter", "message": "No"}}),
    ]
    with pytest.raises(ReplyError, match=r"blocked the request \(No\)"):
        ask("compatible")
    server.script = [Raw(200, {"message": None})]
    with pytest.raises(ReplyError, match="empty reply"):
        ask("ollama")


def test_the_sdks_url_variables_go_only_with_the_sdks_own_key(home, monkeypatch):
    for name, value in [("OPENAI_BASE_URL", "http://127.0.0.1:9"), ("GOOGLE_GEMINI_BASE_URL", "http://127.0.0.1:9")]:
        monkeypatch.setenv(name, value)
    assert endpoints()["openai"].url == endpoints()["gemini"].url == "http://127.0.0.1:9"
    (home / "endpoints.ini").write_text(f"[openai]\nkey = {KEY}\n[gemini]\nkey = {KEY}")
    # The clients are only built. Nothing is sent.
    chat, gemini = (VLM(chosen_endpoint(name), torch.device("cpu")).backend()._client for name in ("openai", "gemini"))
    assert chat.base_url.host == "api.openai.com" and "googleapis.com" in gemini._api_client._http_options.base_url


def test_a_reply_that_runs_on_past_its_boxes_is_used(server):
    server.script = [Say(GOOD + " and so on and so", "length")]
    assert len(ask("compatible").found) == 2


@pytest.mark.slow
@each_backend
def test_retries_honour_retry_after_and_are_bounded(server, waits, backend):
    date = formatdate(time.time() + 40, usegmt=True)
    server.script = [Raw(429, headers={"Retry-After": 7}), Raw(503, headers={"Retry-After": date}), Raw(500), GOOD]
    assert len(ask(backend).found) == 2
    assert waits[0] == 7 and 10 < waits[1] <= 40 and 2 <= waits[2] <= 2.5
    server.script = [Raw(503)]
    with pytest.raises(VLMError, match=r"HTTP 503.*tried 4 times"):
        ask(backend, seed=1)
    assert len(server.calls) == 8


@each_backend
def test_a_wait_is_logged_and_shown_while_it_lasts(server, monkeypatch, caplog, backend):
    vlm, shown = VLM(chosen_endpoint(backend), torch.device("cpu")), []
    monkeypatch.setattr(retries, "pause", lambda _: shown.append(vlm.waiting))
    server.script = [Raw(429, headers={"Retry-After": 7}), GOOD]
    vlm.ask(REQUEST, str.split)
    assert shown == [f"The VLM {backend!r} is over its rate limit (HTTP 429). Waiting 7 s before try 2 of 4."]
    assert vlm.waiting == "" and ("cropper_core.vlm.retries", logging.WARNING, f"Cropper: {shown[0]}") in (
        caplog.record_tuples
    )


def test_a_wait_is_shown_until_the_last_image_has_done_waiting(server, monkeypatch):
    vlm, shown = VLM(chosen_endpoint("compatible"), torch.device("cpu")), []

    def pause(seconds):
        if seconds == 9:
            vlm.ask(replace(REQUEST, seed=1), str.split)
            shown.append(vlm.waiting)
            raise KeyboardInterrupt

    monkeypatch.setattr(retries, "pause", pause)
    server.script = [Raw(429, headers={"Retry-After": 9}), Raw(429, headers={"Retry-After": 1}), GOOD]
    with pytest.raises(KeyboardInterrupt):
        vlm.ask(REQUEST, str.split)
    assert "Waiting 9 s" in shown[0] and vlm.waiting == ""


@pytest.mark.parametrize("status", [401, 403])
def test_an_endpoint_with_no_key_is_not_said_to_refuse_one(server, home, monkeypatch, status):
    monkeypatch.setattr(google.auth, "default", lambda **_: (Credentials("dummy-token"), "other"))
    (home / "endpoints.ini").write_text(
        f"[lab]\nurl={server.url}\nmodel=m\n[ollama]\nurl={server.url}\n"
        f"[work]\nbackend=vertex\nproject=mine\nurl={server.url}"
    )
    server.script = [Raw(status)]
    for chosen, remedy in [
        (["lab"], "No key was sent. If it needs one, give it a key"),
        (["ollama"], "No key was sent"),
        ([None, server.url, "m"], "make it an endpoint with a key"),
        (["work"], "gcloud auth"),
    ]:
        with pytest.raises(VLMError, match=rf"denied access \(HTTP {status}\).*{remedy}"):
            ask(*chosen)


def test_geminis_wait_in_the_body_is_honoured(server, waits):
    server.script = [Raw(429, {"error": {"code": 429, "message": "slow", "details": [{"retryDelay": "12s"}]}}), GOOD]
    ask("gemini")
    assert waits == [12]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "raw", "message"),
    [
        *((name, Raw(401), "refused the key") for name in BACKENDS),
        *((name, Raw(429, headers={"Retry-After": 3600}), "wait 3600 s") for name in BACKENDS),
        *((name, Raw(200, b"<html>"), "HTTP 200") for name in BACKENDS),
        ("openai", Raw(429, {"error": {"code": "insufficient_quota", "message": "No credit"}}), "No credit"),
        ("compatible", Raw(200, {"error": "Context overflow"}), "Context overflow"),
        ("compatible", Raw(404), "ends in /v1"),
        ("ollama", Raw(500, {"error": "the input length exceeds the context length"}), "doesn't fit the 16384 tokens"),
    ],
)
def test_errors_that_waiting_will_not_cure(server, waits, backend, raw, message):
    server.script = [raw]
    with pytest.raises(VLMError, match=message):
        ask(backend)
    assert len(server.calls) == 1 and not waits


@each_backend
def test_a_slow_server_and_a_missing_one(server, home, waits, backend):
    set_up_endpoints(home, server.url, "timeout = 0.3")
    server.script = [Say(GOOD, after=60)]
    with pytest.raises(VLMError, match=r"no reply within 0\.3 s"):
        ask(backend)
    set_up_endpoints(home, f"http://127.0.0.1:{free_port()}")
    with pytest.raises(VLMError, match="can't be reached at http://127"):
        ask(backend)


@pytest.mark.parametrize("step", [Say(GOOD, after=60), Raw(429, headers={"Retry-After": 50})])
def test_cancel_leaves_a_call_or_a_wait(server, step):
    server.script = [step]
    cancel_once_asked(server)
    assert len(server.calls) == 1


def test_a_reply_that_comes_after_cancel_is_not_paid_for_again(server, home):
    server.script = [Say(GOOD, after=600)]
    cancel_once_asked(server)
    server.closing.set()
    wait_for(lambda: list(home.glob("replies/*.txt")))
    assert ask("compatible").usage == Usage(cached_replies=1)


def test_jobs_overlap_up_to_the_limit_and_keep_their_order():
    together, running, most = Barrier(3, timeout=30), set(), []

    def work(item):
        running.add(item)
        together.wait()
        most.append(len(running))
        running.remove(item)
        return item

    assert list(in_flight(work, range(9), 3)) == list(range(9)) and max(most) == 3


@pytest.mark.slow
@each_backend
@pytest.mark.parametrize("step", [Raw(400, {"error": {"code": 400, "message": f"Bad key {KEY}"}}), f"I got {KEY}"])
def test_a_key_that_the_server_echoes_is_shown_nowhere(server, caplog, backend, step):
    caplog.set_level(logging.DEBUG)
    server.script = [step]
    with pytest.raises(VLMError, match=r"\[key\]") as caught:
        ask(backend)
    vlm = VLM(chosen_endpoint(backend), torch.device("cpu"))
    assert KEY not in "".join([*traceback.format_exception(caught.value), caplog.text, repr([vlm, vars(vlm)])])


@each_backend
def test_a_redirect_is_not_followed(server, backend):
    with scripted_server() as elsewhere:
        server.script = [Raw(307, headers={"Location": elsewhere.url + "/v1/chat/completions"})]
        with pytest.raises(VLMError, match="redirects"):
            ask(backend)
        assert not elsewhere.calls


def test_openais_secrets_do_not_follow_another_url(server, home, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {KEY}")
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    ask(None, server.url + "/v1", "any")
    assert KEY not in str(server.calls[0].headers) and "authorization" not in server.calls[0].headers
    (home / "endpoints.ini").write_text(f"[openai]\nurl = {server.url}\n[gemini]\nurl = {server.url}")
    for name in ("openai", "gemini"):
        with pytest.raises(VLMError, match="has no key"):
            ask(name)


@pytest.mark.parametrize("backend", ["gemini", "compatible"])
def test_a_server_with_no_schemas_is_asked_without(server, backend):
    server.script = [Raw(400, {"error": {"code": 400, "message": "JSON mode is not enabled"}}), GOOD]
    assert len(ask(backend).found) == 2 and ["maximum" in str(call.body) for call in server.calls] == [True, False]


def test_ollama_is_never_allowed_to_truncate(server):
    server.script = [Say("from a truncated prompt (0, 0, 1, 1)", fingerprint="fp_ollama"), GOOD]
    assert ask("compatible").text == GOOD
    call = server.calls[1]
    assert call.path == "/api/chat" and call.body["truncate"] is False and call.body["shift"] is False
    assert call.body["options"]["num_ctx"] == 16384
    server.capabilities = ["completion"]
    with pytest.raises(VLMError, match="can't see images"):
        ask("ollama")
    server.ollama_version = "0.12.5"
    with pytest.raises(VLMError, match="cuts long prompts in silence"):
        ask("ollama")


def test_replies_are_cached_by_model_and_seed(server):
    usages = [ask("gemini", **change).usage for change in ({}, {}, {"seed": 1}, {"model": "other"}, {"seed": 1})]
    assert [usage.cached_replies for usage in usages] == [0, 1, 0, 0, 1] and len(server.calls) == 3


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 3 * 4096)
    for number in range(6):
        cache.remember(str(number), "reply")
        time.sleep(0.02)
    assert [cache.recall(str(number)) for number in range(6)] == [None] * 3 + ["reply"] * 3


@pytest.mark.parametrize(
    "text",
    [
        "[lab]\nurl = http://127.0.0.1:9/v1\nkey = a%b#c\ntimeout = 30",
        '\ufeff; mine\r\n\r\n[ lab ]\r\n  URL: "http://127.0.0.1:9/v1/"\r\n'
        "\tKey=a%b#c  # secret\r\n timeout=30.0\r\nmodel=",
    ],
)
def test_the_endpoints_file_as_people_save_it(home, text):
    (home / "endpoints.ini").write_bytes(text.encode())
    lab = endpoints()["lab"]
    assert (lab.backend, lab.url, lab.key(), lab.timeout) == ("compatible", "http://127.0.0.1:9/v1", "a%b#c", 30)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"[openai\nkey = {KEY}", "line 1"),
        (f"[openai]\n{KEY}", "line 2"),
        (f"[openai]\n{KEY} = 1\n{KEY} = 2", "line 3"),
        (f"[openai]\n{KEY}=", "has no key"),
        (f"[openai]\n{KEY} = 1", "unknown setting"),
        (f"[openai]\nkey = {KEY} x", "holds a space"),
        (f"[openai]\nkey_variable = {KEY}", "has no key"),
        (f"[openai]\ntimeout = {KEY}", "must be a number"),
        (f"[openai]\nurl = http://me:{KEY}@127.0.0.1/v1", "no password"),
        (f"[openai]\nurl = http://127.0.0.1/v1?key={KEY}", "no password"),
    ],
)
def test_slips_in_the_endpoints_file_never_quote_it(home, text, message):
    (home / "endpoints.ini").write_text(text)
    with pytest.raises(VLMError, match=message) as caught:
        endpoints()["openai"].key()
    assert KEY not in str(caught.value) + str(caught.value.__cause__)


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("bad", "[bad]\nmodel = a", "needs a url"),
        ("bad", "[bad]\nbackend = olama", "needs a backend"),
        ("bad", "[bad]\nurl = localhost:1", "must look like"),
        ("bad", "[bad]\ntimeout = soon", "must be a number"),
        ("bad", "[bad]\nmodle = a", "unknown setting"),
        ("bad", "[bad]\n\nmodel a", "line 5 isn't a setting = value"),
        ("bad", "[bad]\n= a", "line 4 isn't a setting = value"),
        ("bad", "[bad]\nmodel = a\nModel = b", "line 5 repeats a setting"),
        ("bad", "[bad]\nbackend = ollama\n[ bad ]\nbackend = ollama", "line 5 repeats its name"),
        ("bad", "[bad\nkey = other", "line 3 isn't a .name."),
        ("bad", "bad] # mine\nkey = other", "line 3 isn't a .name."),
        # Falling back on the built-in endpoint would send the images to another place than the user chose.
        ("ollama", "[ollama]\nurl http//127.0.0.1", "line 4"),
        ("ollama", "ollama\nurl = http://127.0.0.1:9", "line 3"),
        ("ollama", "ollama:\nurl = http://127.0.0.1:9", "line 3"),
    ],
)
def test_a_bad_section_spoils_only_itself(home, name, text, fault):
    (home / "endpoints.ini").write_text(f"[above]\nurl = http://[::1]\n{text}\n[below]\nurl = http://127.0.0.1:9")
    assert (find_endpoint("above").url, find_endpoint("above").key()) == ("http://[::1]", "")
    assert find_endpoint("below").url == "http://127.0.0.1:9" and find_endpoint("local").backend == "transformers"
    assert name in list(endpoints())
    with pytest.raises(VLMError, match=f"{name}.*{fault}"):
        workflow_endpoint(name, "")


def test_settings_under_no_name_are_named_and_spoil_nothing(home, caplog):
    (home / "endpoints.ini").write_text(f"# mine\nkey = {KEY}\n[lab]\nurl = http://127.0.0.1:9")
    assert find_endpoint("lab").key() == "" and "line 2 isn't a [name]" in caplog.text and KEY not in caplog.text
    with pytest.raises(VLMError, match=r"openai, lab, or add it.*line 2"):
        find_endpoint("mine")


def test_the_endpoints_file_in_windows_encodings_is_read(home):
    text = "[café]\r\nurl = http://127.0.0.1:9\r\n"
    (home / "endpoints.ini").write_bytes(text.encode("utf-16"))
    assert find_endpoint("café").url == "http://127.0.0.1:9"
    (home / "endpoints.ini").write_bytes(text.encode("cp1252"))
    assert find_endpoint("café").url == "http://127.0.0.1:9"


@pytest.mark.parametrize(
    ("name", "model", "message"),
    [
        ("http://127.0.0.1:9/v1", "a", "No endpoint named"),
        ("local", "/some/folder", "A workflow can load only"),
        ("local", "stranger/model", "A workflow can load only"),
        ("ollama", "qwen3-vl:235b-cloud", "to its cloud"),
        ("compatible", "gemma:CLOUD ", "to its cloud"),
        ("gemini", "../files?x=", "isn't the name of a Gemini model"),
    ],
)
def test_what_a_workflow_may_not_name(server, name, model, message):
    with pytest.raises(VLMError, match=message):
        VLM(workflow_endpoint(name, model), torch.device("cpu")).backend()
