# Each target first installs the packages that it needs. ARGS passes options on, as in
#   make bench ARGS='--workload lua --measure steady'
#   make conformance ARGS=--help

CARGO_TARGET_DIR ?= target
EXAMPLES = --manifest-path examples/Cargo.toml
HARNESS = cargo run --quiet --package samovar-tests --bin harness --

# A failed test's message ends with the command that repeats it; a backtrace of the harness would bury that.
export RUST_LIB_BACKTRACE = 0

.PHONY: build dist check-install demo test lint bench ablation adaptation first-tier scaling conformance soak bless

# The release binary, at target/release/samovar.
build:
	@tests/setup.sh build
	cargo build --release --package samovar

# A tarball of that binary, the manual and completions, in target/dist.
dist: build
	@packaging/dist.sh "$(CARGO_TARGET_DIR)/release/samovar" "$(CARGO_TARGET_DIR)/dist"

# Builds the crates from their packages; installs with Cargo and from a tarball, and runs Lua with each.
# The packages get a new folder, or Cargo could take what it has cached for their version number.
check-install:
	@tests/setup.sh demo
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT && \
		cargo package --workspace --exclude samovar-tests --target-dir "$$folder"
	@$(HARNESS) install $(ARGS)

# Runs the Lua interpreter, and shows what was recompiled and what that gained.
demo:
	@tests/setup.sh demo
	@$(HARNESS) demo

# The binary is built along with the tests: on its own, it would get other features and be compiled twice.
test:
	@tests/setup.sh test
	cargo build --workspace --all-targets
	SAMOVAR_BIN="$(abspath $(CARGO_TARGET_DIR))/debug/samovar" cargo test --workspace --no-fail-fast $(ARGS)

lint:
	@tests/setup.sh ci
	cargo fmt --all --check
	cp Cargo.lock examples/
	cargo fmt $(EXAMPLES) --all --check
	rustfmt --check --edition 2024 tests/workloads/*/src/main.rs tests/fixtures/manual/src/main.rs
	cargo clippy --workspace --all-targets -- -D warnings
	cargo clippy $(EXAMPLES) --target-dir $(CARGO_TARGET_DIR) --all-targets -- -D warnings
	RUSTDOCFLAGS='-D warnings' cargo doc --workspace --no-deps
	tree=$$(cargo tree --all-features --edges normal,build -p samovar-ir -p samovar-opt -p samovar-profile -p samovar-x64 -p samovar-bitcode) && ! echo "$$tree" | grep llvm-sys
	shellcheck .ci/run packaging/dist.sh tests/setup.sh tests/fixtures/manual/prepare.sh tests/workloads/debian/*.sh tests/projects/*.sh
	shellcheck --shell=bash tests/cases/prelude.sh tests/cases/*/*/case.sh
	cd jit/cli/src/report/page && npm ci --silent && npm run --silent lint

# Samovar against lli and ahead-of-time builds; and against itself: without some passes, as programs change,
# in the first tier alone, and at two sizes.
bench ablation adaptation first-tier scaling:
	@tests/setup.sh bench
	@$(HARNESS) $@ $(ARGS)

# GCC's torture programs, csmith's programs, programs of mixed flags, damaged bitcode, and real projects' own tests.
conformance:
	@tests/setup.sh conformance
	@$(HARNESS) conformance $(ARGS)

# The property tests at length, and the reader on ten times as many damaged files.
# SAMOVAR_CASES and SAMOVAR_SEED say how many cases, and from which on.
SAMOVAR_CASES ?= 1000000
soak:
	SAMOVAR_CASES=$(SAMOVAR_CASES) cargo test --release --package samovar-opt --test soak -- --nocapture
	SAMOVAR_CASES=$$(($(SAMOVAR_CASES) / 20)) cargo test --release --package samovar-x64 --test native
	SAMOVAR_CASES=$$(($(SAMOVAR_CASES) / 50 + 1)) cargo test --release --package samovar-jit --test generated -- --nocapture
	SAMOVAR_CASES=$$(($(SAMOVAR_CASES) * 10)) cargo test --release --package samovar-tests --test reader damage

# Rewrites the expected output of the optimiser's file tests.
bless:
	SAMOVAR_BLESS=1 cargo test --package samovar-opt --test passes files
