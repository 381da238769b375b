"""The default in-process VLM's architecture, tiny and with random weights."""

import torch
import transformers
from vlm_server import SMOL


def tiny_qwen_and_processor():
    tokenizer = transformers.Qwen2TokenizerFast.from_pretrained(SMOL)
    names = ["image_pad", "video_pad", "vision_start", "vision_end"]
    tokenizer.add_tokens([f"<|{name}|>" for name in names], special_tokens=True)
    tokenizer.image_token = "<|image_pad|>"
    image, video, start, end = (tokenizer.convert_tokens_to_ids(f"<|{name}|>") for name in names)
    template = (
        "{% for part in messages[0].content %}"
        "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}{% endfor %}\nReply:"
    )
    processor = transformers.Qwen3VLProcessor(
        transformers.Qwen2VLImageProcessor(patch_size=16), tokenizer, transformers.Qwen3VLVideoProcessor(), template
    )
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2], "mrope_interleaved": True}
    text = {"vocab_size": len(tokenizer), "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
    text |= {"num_attention_heads": 2, "num_key_value_heads": 2, "head_dim": 16, "rope_scaling": rope}
    vision = {"depth": 2, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 32}
    config = transformers.Qwen3VLConfig(
        text_config=text | {"initializer_range": 0.3},
        vision_config=vision | {"deepstack_visual_indexes": [0]},
        image_token_id=image,
        video_token_id=video,
        vision_start_token_id=start,
        vision_end_token_id=end,
    )
    torch.manual_seed(0)
    return transformers.Qwen3VLForConditionalGeneration(config).eval(), processor
