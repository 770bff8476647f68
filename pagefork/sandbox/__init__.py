"""Runs TeX on untrusted source, with no network and no access to files outside its own folder."""
