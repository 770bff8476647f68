"""From datasets to each worker's batches: the split by paper, lanes, augmentation and loading ahead."""
