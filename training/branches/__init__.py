"""Training the vision-language model: token trees in packs, under FSDP."""
