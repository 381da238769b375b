"""Finds subjects in one picture. What is slow is done once, however many formats ask."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..constraints.value import Constraints
from ..errors import InputError, SubjectNotFound
from ..geometry import Box, Edges, areas_of, around, centres_of, frame, overlap, same_shape, sides_of
from ..imaging.masks import read_mask
from ..imaging.views import View
from ..scorers.ranker.landmarks import load_landmarks, measure_faces
from ..subjects.detections import SceneDetections, padded
from ..subjects.faces import Face
from ..subjects.outline import outline_of
from ..subjects.phrases import Phrase, parse_phrases
from ..subjects.subject import Subject, box_of_shares, head_for_part, joined, subjects_in
from ..subjects.words import PictureFeatures, load_word_finder
from ..support.models import Models

_PERSON = 0.4
_SIZE_POWER = 0.25
_WORDS_SIDE = 768
_NEAR_EDGE = 0.021
_LEAST_HEAD_CONFIDENCE = 0.2
# The detector's box for a thing is a little off, by about this share of it.
_SLACK = (-0.02, -0.02, 0.02, 0.02)


class Locator:
    def __init__(self, view: View, scene: SceneDetections, models: Models) -> None:
        self._view, self._scene, self._models = view, scene, models
        self._scale = frame(view.size)
        self._named: dict[str, list[Subject]] = {}

    def find(self, words: str | None = None) -> list[Subject]:
        """Every match of `words` or, with none, everyone and everything that the picture is about. Main one first."""
        if words is None:
            return self._found
        return [each for phrase in parse_phrases(words) for each in self._chosen(phrase, every=not phrase.selects)]

    def each_for(self, constraints: Constraints) -> list[Subject]:
        """Those that can each have a crop of their own. For a shot, that is the people."""
        wish = constraints.subject
        if isinstance(wish, Subject):
            return [wish]
        return [each for each in self.find(wish) if not constraints.shot or self._faces_on(each)]

    def asked_for(self, constraints: Constraints) -> Subject | None:
        """The subject that is named or marked. None if there is no such wish, or the mask is empty."""
        wish = constraints.subject
        if isinstance(wish, Subject):
            return self._rescaled(wish)
        if wish is not None:
            return joined([each for phrase in parse_phrases(wish) for each in self._required(phrase)])
        mask = read_mask(constraints.mask, self._view.size, "mask")
        if mask is None:
            return None
        subject = Subject.of_mask(mask)
        head = head_for_part(np.array(subject.box.edges) / self._scale, self._scene)
        return subject if head is None else replace(subject, head=box_of_shares(head, self._view.size))

    def product(self) -> Subject:
        outline = outline_of(self._view.pixels)
        if outline is not None:
            return Subject.of_shares(outline, "product", 1, self._view.size)
        if not self._found:
            raise SubjectNotFound("fill needs a subject, and none stands out. Name it with subject, or give a mask.")
        return self._found[0]

    def whole(self) -> Edges | None:
        """In pixels, all that padding must keep where no subject is given: the main things, and any text."""
        main = [box[None] for box in (self._scene.subject, outline_of(self._view.pixels)) if box is not None]
        # Text near an edge isn't cut off by it, so it needn't draw the canvas there.
        texts = self._scene.texts.sure.clip(_NEAR_EDGE, 1 - _NEAR_EDGE)
        boxes = np.concatenate([*(padded(each, _SLACK) for each in main), texts])
        return around(boxes) * self._scale if len(boxes) else None

    def face(self, subject: Subject | None) -> Face:
        """The subject's, or else the main person's."""
        faces = self._people if subject is None else self._faces_on(subject)
        if not faces:
            where = "in the picture" if subject is None else f"on the {subject.label}"
            raise SubjectNotFound(f"shot needs a person or a character, and no face was found {where}.")
        return faces[0]

    def _faces_on(self, subject: Subject) -> list[Face]:
        """The likeliest first: a box around one of two who stand close holds some of the other."""
        extent = subject.extent

        def is_on(face: Face) -> bool:
            return bool(overlap(face.edges, extent) > min(areas_of(face.edges), areas_of(extent)) / 2)

        def likelihood(face: Face) -> float:
            off_centre = abs(face.centre - centres_of(extent)[0]) / sides_of(extent)[0]
            return face.height * (1 - off_centre)

        return sorted(filter(is_on, self._people), key=likelihood, reverse=True)

    def body_of(self, face: Face) -> Edges | None:
        """In pixels: the figure that this face belongs to."""
        scene = self._scene
        people = scene.main_of_kind("person")
        own = []
        for bodies in (scene.figures.boxes * self._scale, people * self._scale):
            holding = bodies[overlap(bodies, face.edges) > areas_of(face.edges) / 2]
            distances = np.abs(centres_of(holding)[:, 0] - face.centre) + np.abs(holding[:, 1] - face.top)
            own += list(holding[np.argsort(distances)[:1]])
        if len(own) == 2 and sides_of(own[1])[0] > 1.5 * sides_of(own[0])[0]:
            # That main object is a group.
            own.pop()
        return around(np.array([*own, face.edges])) if own else None

    @cached_property
    def _people(self) -> list[Face]:
        """Their faces, the most prominent first and, among equals, the one nearest the middle."""
        heads = self._scene.heads
        order = np.lexsort([heads.offsets, -heads.prominence])
        likely = order[heads.confidence[order] >= _LEAST_HEAD_CONFIDENCE]
        faces = measure_faces(load_landmarks(self._models), self._view, heads.boxes[likely] * self._scale)
        return [face for face in faces if face.person >= _PERSON]

    @cached_property
    def _found(self) -> list[Subject]:
        return [self._labelled(each) for each in subjects_in(self._scene, self._view.size)]

    def _labelled(self, subject: Subject) -> Subject:
        """The detector's figures are people and animals alike, and a face tells which."""
        return replace(subject, label="person") if subject.label == "figure" and self._faces_on(subject) else subject

    def _required(self, phrase: Phrase) -> list[Subject]:
        if chosen := self._chosen(phrase, every=False):
            return chosen
        count = len(self._matches(phrase.noun))
        if count:
            raise SubjectNotFound(f"The picture has only {count} of {phrase.noun or 'its subjects'!r}.")
        sought = repr(phrase.noun) if phrase.noun else "subject"
        raise SubjectNotFound(f"No {sought} was found in the picture.")

    def _chosen(self, phrase: Phrase, every: bool) -> list[Subject]:
        matches = self._matches(phrase.noun)
        if every or not matches:
            return matches
        boxes = np.array([each.box.edges for each in matches]) / self._scale
        # They are in order already, and their scores alone would undo that.
        return [matches[at] for at in phrase.choose(boxes, -np.arange(len(matches)))]

    def _matches(self, noun: str) -> list[Subject]:
        if not noun:
            return self._found
        if noun not in self._named:
            boxes, scores = load_word_finder(self._models).matches(self._features, noun)
            found = [
                Subject.of_shares(box, noun, score, self._view.size) for box, score in zip(boxes, scores, strict=True)
            ]
            # Of matches that are about as sure, people mean the one that they see first.
            self._named[noun] = sorted(found, key=lambda each: -each.score * each.box.area**_SIZE_POWER)
        return self._named[noun]

    @cached_property
    def _features(self) -> PictureFeatures:
        finder = load_word_finder(self._models)
        return finder.embed(self._view.detail(self._scale * [0, 0, 1, 1], _WORDS_SIDE))

    def _rescaled(self, subject: Subject) -> Subject:
        found_in, size = subject.source_size, self._view.size
        if found_in == size:
            return subject
        if not same_shape(found_in, size):
            raise InputError("The subject is of a {}x{} image, and this one is {}x{}.".format(*found_in, *size))
        head: Box | None = subject.head and subject.head.rescaled(found_in, size)
        return Subject(subject.box.rescaled(found_in, size), subject.label, subject.score, size, head)
