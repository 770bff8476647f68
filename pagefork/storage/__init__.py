"""Reading and writing files, in a folder or on an object store. Every command writes through `output.Output`."""
