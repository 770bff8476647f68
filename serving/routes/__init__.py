"""A page takes the cheapest route that it allows: its text layer alone, a glance by the model, or a reading."""
