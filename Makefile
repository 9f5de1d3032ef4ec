# Tools stay out of go.mod. Each is installed once, into a folder named for the versions.
BUF      := 1.66.0
PLUGINS  := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12 \
            google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2 \
            github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-grpc-gateway@v2.34.0 \
            github.com/grpc-ecosystem/grpc-gateway/v2/protoc-gen-openapiv2@v2.34.0
LINTER   := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
TOOLS    := $(CURDIR)/bin/tools-$(firstword $(shell echo $(BUF) $(PLUGINS) $(LINTER) | cksum))
PACKAGES := ./loadtest/... ./...

# The tests run a real Kubernetes control plane, and other projects' controllers and CRDs.
KUBERNETES := $(CURDIR)/bin/kubernetes-1.34
JOBSET     := sigs.k8s.io/jobset@v0.12.0
KUEUE      := sigs.k8s.io/kueue@v0.17.0
TRAINING   := github.com/kubeflow/training-operator@v1.9.4
KUBERAY    := github.com/ray-project/kuberay/ray-operator@v1.8.0
module      = $$(go env GOMODCACHE)/$(1)

SHELL       := bash
.SHELLFLAGS := -o pipefail -c

VERSION   ?= $(shell git describe --tags --always --dirty)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/arm64

.PHONY: build server client scale run demo test test-race lint generate loadtest bench faults chaos example slurm-example slurm-cases dist kubernetes kube-bench lab

# NVIDIA's headers mark functions as deprecated, and its Go binding wraps them all.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

build: server client

# Go lists the packages that it compiles, which is none after the first time. That list is shown as a count.
server:
	@go build -v -o bin/ebb ./services/ebb 2>&1 | awk '$(PROGRESS)'

PROGRESS := /[ :]/ { print; next } ++n % 50 == 0 { print "compiled " n " packages"; fflush() }

client:
	CGO_ENABLED=0 go build -tags client -ldflags -s -o bin/client/ebb ./services/ebb

# UP_FLAGS go to ebb up, as in: make demo UP_FLAGS="--listen 127.0.0.1:8080"
run: server
	bin/ebb up $(UP_FLAGS)

demo: server
	bin/ebb up --demo $(UP_FLAGS)

dist:
	deploy/dist.sh $(VERSION) $(PLATFORMS)

# These compute far more than they share, and the race detector slows them tenfold or worse.
# The manual's tests and the load tests mostly wait, so they come first and run beside the others.
HEAVY := ./services/ebb/internal/manual ./services/simulator/... ./services/ebb/internal/soak \
         ./services/ebb/internal/salvage ./services/ebb/internal/chaos
# The end-to-end tests start thousands of processes, so only those with the most concurrency also run with it.
CONCURRENT := TheLoopCloses|ServicesRunApart|ClientsCarryOn|SessionsCrossGateways|SlurmStepsGoOn|ARestartedAgent

test: kubernetes lab
	go test -vet=off -race $$(go list $(PACKAGES) | grep -vxF "$$(go list ./services/ebb $(HEAVY))")
	go test -vet=off $(HEAVY)
	go test -vet=off -timeout 30m -parallel 4 ./services/ebb -damage-ways 50
	go test -vet=off -race ./services/ebb -run '$(CONCURRENT)'

test-race: kubernetes lab
	go test -race -timeout 1h -skip SlurmCases ./services/ebb

# Without micromamba, the tests that need Kubernetes are skipped, except in CI.
kubernetes: $(if $(shell command -v micromamba),$(KUBERNETES)/bin/jobset)

# The same goes for the tests that need a mail server or JupyterLab.
lab: $(if $(shell command -v micromamba),bin/lab/bin/mailpit)

bin/lab/bin/mailpit:
	micromamba create --yes --quiet --prefix "$(CURDIR)/bin/lab" --override-channels --channel conda-forge mailpit jupyterlab

$(KUBERNETES)/bin/jobset:
	micromamba create --yes --quiet --prefix "$(KUBERNETES)" --override-channels --channel conda-forge \
		etcd kubernetes-server=1.34 kubernetes-client=1.34 kubernetes-helm
	cd / && go mod download $(JOBSET) $(TRAINING) $(KUBERAY)
	mkdir -p "$(KUBERNETES)/crds"
	install -m 644 $(call module,$(JOBSET))/config/components/crd/bases/*.yaml \
		$(call module,$(TRAINING))/manifests/base/crds/kubeflow.org_pytorchjobs.yaml \
		$(call module,$(KUBERAY))/config/crd/bases/ray.io_rayjobs.yaml "$(KUBERNETES)/crds"
	GOBIN="$(KUBERNETES)/bin" go install -gcflags 'all=-N -l -dwarf=false' $(JOBSET)

$(KUBERNETES)/bin/kueue: $(KUBERNETES)/bin/jobset
	GOBIN="$(KUBERNETES)/bin" go install $(subst @,/cmd/kueue@,$(KUEUE))
	cp -r $(call module,$(KUEUE))/config/components "$(KUBERNETES)/kueue" && chmod -R u+w "$(KUBERNETES)/kueue"

# KUBE_BENCH_FLAGS can make it smaller, as in: make kube-bench KUBE_BENCH_FLAGS="-kube-nodes 100 -kube-jobs 1000"
kube-bench: $(KUBERNETES)/bin/kueue
	go test ./services/ebb -run '^$$' -bench Kubernetes -benchtime 1x -timeout 1h $(KUBE_BENCH_FLAGS)

# FUZZTIME is for each target, as in: make fuzz FUZZTIME=1m FUZZ_FLAGS="-parallel 1"
# Go saves an input that fails under the package's testdata/fuzz. Commit it with the fix.
.PHONY: fuzz
fuzz:
	@status=0; \
	for found in $$(grep -rEo --include '*_test.go' '^func Fuzz\w+' events loadtest services | tr -d ' '); do \
		package=./$${found%/*}; target=$${found##*:func}; echo "$$package $$target"; \
		go test $$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(or $(FUZZTIME),10s) -fuzzminimizetime 100x \
			$(FUZZ_FLAGS) || status=1; \
	done; exit $$status

loadtest:
	go build -o bin/loadtest ./loadtest

# ONLY names some of the benchmarks, as in: make bench ONLY="submit place"
bench: build loadtest bin/first-release/bin/ebb
	bin/loadtest bench $(ONLY)

bin/first-release/bin/ebb:
	mkdir -p bin/first-release
	git archive 85bfc1a1962e00d8fc8a6a0d0d710dc4ad0863e2 | tar -x -C bin/first-release
	$(MAKE) -C bin/first-release build

scale: build loadtest
	go build -o bin/nats-server github.com/nats-io/nats-server/v2
	bin/loadtest scale $(SCALE_FLAGS)

# SEEDS is a list of seeds and ranges, as in: make chaos SEEDS=1-100,207
chaos:
	go test -c -o bin/chaos ./services/ebb/internal/chaos
	bin/chaos -test.run TestSeeds -seeds $(or $(SEEDS),1-100) $(CHAOS_FLAGS)

# FAULTS is how many, as in: make faults FAULTS=30 SEED=7
faults: build loadtest
	go build -o bin/nats-server github.com/nats-io/nats-server/v2
	go build -o bin/ebb-wrong-clock -overlay loadtest/internal/faults/testdata/overlay.json ./services/ebb
	bin/loadtest faults --faults $(or $(FAULTS),200) --seed $(or $(SEED),1)
	go test ./services/ebb -count 1 -run AnyDamage -damage-seed $(or $(SEED),1)

# PyTorch is installed only if there is no torchrun on the PATH.
example: build $(if $(shell command -v torchrun),,bin/torch/bin/torchrun)
	PATH="$(CURDIR)/bin:$$PATH:$(CURDIR)/bin/torch/bin" docs/examples/torchrun/run.sh

bin/torch/bin/torchrun:
	@command -v micromamba > /dev/null || { echo "the example needs torchrun on the PATH, or micromamba to install it" >&2; exit 1; }
	micromamba create --yes --quiet --prefix "$(CURDIR)/bin/torch" --override-channels --channel conda-forge pytorch-cpu numpy

slurm-example: build bin/slurm-clients/bin/torchrun
	PATH="$(CURDIR)/bin:$(CURDIR)/bin/slurm-clients/bin:$$PATH" docs/examples/slurm/run.sh

bin/slurm-clients/bin/torchrun:
	micromamba create --yes --quiet --prefix "$(CURDIR)/bin/slurm-clients" --override-channels --channel conda-forge \
		pytorch-cpu numpy submitit dask-jobqueue

# Records what a real Slurm prints for the cases that make test runs on Ebb. CASES names some of them.
slurm-cases:
	cd services/ebb/testdata/slurm && ./slurm.sh ./record.sh $(CASES)

lint: $(TOOLS)/golangci-lint $(TOOLS)/buf
	go vet $(PACKAGES)
	CGO_ENABLED=0 go vet -tags client ./services/ebb/internal/cli
	$(TOOLS)/golangci-lint run $(PACKAGES)
	cd proto && $(TOOLS)/buf lint && $(TOOLS)/buf format --diff --exit-code

generate: $(TOOLS)/buf $(TOOLS)/protoc-gen-openapiv2
	cd proto && $(TOOLS)/buf format --write && PATH="$(TOOLS):$$PATH" $(TOOLS)/buf generate
	go test ./services/ebb/internal/cli ./services/ebb/internal/manual -run Reference -rewrite

$(TOOLS)/protoc-gen-openapiv2:
	for plugin in $(PLUGINS); do GOBIN="$(TOOLS)" go install $$plugin || exit; done

# Building buf takes minutes, so conda-forge's build is used where micromamba is.
$(TOOLS)/buf:
ifneq ($(shell command -v micromamba),)
	micromamba create --yes --quiet --prefix "$(TOOLS)/conda" --override-channels --channel conda-forge buf=$(BUF)
	cp "$(TOOLS)/conda/bin/buf" "$@"
else
	GOBIN="$(TOOLS)" go install github.com/bufbuild/buf/cmd/buf@v$(BUF)
endif

$(TOOLS)/golangci-lint:
	GOBIN="$(TOOLS)" go install $(LINTER)
