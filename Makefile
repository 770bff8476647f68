BIN := $(CURDIR)/.venv/bin
DEMO := $(CURDIR)/out/demo
export PATH := $(BIN):$(PATH):/usr/sbin
# Without cached bytecode, every Ray worker compiles torch's sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test first-half second-half lint setup

demo: setup
	"$(BIN)/pagefork" label examples/papers -o "$(DEMO)/dataset"
	"$(BIN)/pagefork" train training/configs/tiny.toml --dataset "$(DEMO)/dataset" --output "$(DEMO)/run"
	"$(BIN)/python" examples/save_page.py "$(DEMO)/dataset" pendulum_0 "$(DEMO)/pendulum.png"
	"$(BIN)/python" examples/save_pdf.py "$(DEMO)/dataset" sorting "$(DEMO)/sorting.pdf"
	"$(BIN)/pagefork" parse "$(DEMO)/sorting.pdf" "$(DEMO)/pendulum.png" -o "$(DEMO)/parsed"
	"$(BIN)/pagefork" typeset examples/documents -o "$(DEMO)/typeset" --styles magazine,report,slides --variants 3
	"$(BIN)/pagefork" view "$(DEMO)/typeset" -o "$(DEMO)/typeset.html"
	"$(BIN)/pagefork" view "$(DEMO)/dataset" -o "$(DEMO)/labels.html"
	"$(BIN)/pagefork" view "$(DEMO)/parsed" -o "$(DEMO)/parsed.html"
	@echo
	@echo "Labelled pages:  $(DEMO)/dataset"
	@echo "Typeset pages:   $(DEMO)/typeset"
	@echo "The tiny model:  $(DEMO)/run/model, with its losses in $(DEMO)/run/metrics.jsonl"
	@echo "Parse results:   $(DEMO)/parsed, from sorting.pdf and pendulum.png beside it"
	@echo "In a browser:    $(DEMO)/labels.html, typeset.html and parsed.html"

# Most tests use one core, so the whole suite runs as two halves at once, each with its own loopback.
FIRST_HALF := tests/training tests/weak_labels
test: setup
ifdef ARGS
	scripts/offline pytest $(ARGS)
else
	@OMP_NUM_THREADS=1 $(MAKE) --jobs=2 --keep-going --output-sync --no-print-directory first-half second-half
endif

first-half:
	scripts/offline pytest $(FIRST_HALF)

second-half:
	scripts/offline pytest $(addprefix --ignore=,$(FIRST_HALF))

lint: setup
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/mypy" benchmarks examples
	"$(BIN)/lint-imports" --no-cache

setup:
	@scripts/setup
