"""Has LibreOffice export made-up documents and presentations as tagged PDFs."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pagefork.errors import MachineError, UnfitMachineError
from pagefork.weak_labels.printing.chance import Chance
from pagefork.weak_labels.printing.open_document.impress import Presentation
from pagefork.weak_labels.printing.open_document.writer import TextDocument

# Impress takes the option under the name of Writer's filter too.
_TAGGED = 'pdf:writer_pdf_Export:{"UseTaggedPDF":{"type":"boolean","value":"true"}}'
_BATCH = 100  # LibreOffice ignores the files after about the 250th.
_FILE_TIMEOUT_S = 60


def write_office_pdfs(folder: Path, count: int, seed: int) -> list[Path]:
    """Writes `count` PDFs of about four pages each. Every fourth is a presentation."""
    with tempfile.TemporaryDirectory() as scratch:
        sources = []
        for index in range(count):
            chance, is_slides = Chance(f"{seed} {index}"), index % 4 == 3
            name = f"impress-{seed}-{index}.fodp" if is_slides else f"writer-{seed}-{index}.fodt"
            sources.append(Path(scratch, name))
            sources[-1].write_text((Presentation if is_slides else TextDocument)(chance).xml(), "utf-8")
        return export_tagged(sources, folder)


def export_tagged(sources: Sequence[Path], folder: Path) -> list[Path]:
    if not (program := shutil.which("soffice")):
        raise UnfitMachineError("LibreOffice is not installed; install libreoffice-writer and libreoffice-impress")
    pdfs = [folder / f"{source.stem}.pdf" for source in sources]
    # With a profile of its own, it does not hand the work to a LibreOffice that is open.
    with tempfile.TemporaryDirectory() as profile:
        command = [program, f"-env:UserInstallation={Path(profile).as_uri()}", "--headless", "--convert-to", _TAGGED]
        for start in range(0, len(sources), _BATCH):
            batch = sources[start : start + _BATCH]
            limit = ["timeout", "--kill-after=1", str(_FILE_TIMEOUT_S * len(batch))]
            done = subprocess.run([*limit, *command, "--outdir", folder, *batch], capture_output=True, text=True)
            if missing := [pdf for pdf in pdfs[start : start + _BATCH] if not pdf.exists()]:
                raise MachineError(f"LibreOffice did not write {missing[0]}: {done.stderr.strip()}")
    return pdfs
