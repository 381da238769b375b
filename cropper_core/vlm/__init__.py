"""Talks to vision-language models. Nothing here knows about cropping."""
