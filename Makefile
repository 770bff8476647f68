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
	"$(BIN)/pagefork" view "$(DEMO)/dataset" -o "$(DEMO)/labels.html"
	"$(BIN)/pagefork" view "$(DEMO)/parsed" -o "$(DEMO)/parsed.html"
	@echo
	@echo "Labelled pages:  $(DEMO)/dataset"
	@echo "The tiny model:  $(DEMO)/run/model, with its losses in $(DEMO)/run/metrics.jsonl"
	@echo "The parsed page: $(DEMO)/parsed/pendulum.md and pendulum.json, from $(DEMO)/pendulum.png"
	@echo "In a browser:    $(DEMO)/labels.html and parsed.html"

# Two files run at a time, each on one thread. The longest go first, so that both cores stay busy to the end.
LONGEST := $(foreach name,pipeline cluster label_job scale training engines install,tests/test_$(name).py)

test: setup
ifdef ARGS
	scripts/offline pytest $(ARGS)
else
	OMP_NUM_THREADS=1 scripts/offline pytest --numprocesses=2 --dist=loadfile --no-loadscope-reorder \
		$(LONGEST) $(filter-out $(LONGEST),$(wildcard tests/test_*.py))
endif

lint: setup
	"$(BIN)/ruff" check
	"$(BIN)/ruff" format --check
	"$(BIN)/mypy"
	"$(BIN)/mypy" benchmarks examples
	"$(BIN)/lint-imports" --no-cache

setup:
	@scripts/setup
