BIN := $(CURDIR)/.venv/bin
DEMO := $(CURDIR)/out/demo
export PATH := $(BIN):$(PATH):/usr/sbin
# Without cached bytecode, every Ray worker compiles torch's sources again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint setup

demo: setup
	rm -rf "$(DEMO)"
	"$(BIN)/pagefork" label examples/papers -o "$(DEMO)/dataset"
	"$(BIN)/pagefork" train training/configs/tiny.toml --dataset "$(DEMO)/dataset" --output "$(DEMO)/run"
	"$(BIN)/python" examples/save_page.py "$(DEMO)/dataset" pendulum_0 "$(DEMO)/pendulum.png"
	"$(BIN)/pagefork" parse "$(DEMO)/pendulum.png" -o "$(DEMO)/parsed"
	@echo
	@echo "Labelled pages:  $(DEMO)/dataset"
	@echo "The tiny model:  $(DEMO)/run/model, with its losses in $(DEMO)/run/metrics.jsonl"
	@echo "The parsed page: $(DEMO)/parsed/pendulum.md and pendulum.json, from $(DEMO)/pendulum.png"

# These start clusters or train, and so need the whole machine. The other tests use a core each.
HEAVY := $(foreach name,engines label_job packing pipeline scale training,tests/test_$(name).py)

test: setup
ifdef ARGS
	scripts/offline pytest $(ARGS)
else
	scripts/offline pytest --numprocesses=2 $(addprefix --ignore=,$(HEAVY))
	scripts/offline pytest $(HEAVY)
endif

lint: setup
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/mypy" benchmarks examples
	"$(BIN)/lint-imports" --no-cache

setup:
	@scripts/setup
