package contract

import (
	"cmp"
	"fmt"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/membership"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// sizeAnywhere is size, for a job that also gets the nodes of bridges if it can run as pods.
func sizeAnywhere(s *cluster.State, r work.Request, spec *work.Spec) (*cluster.Pool, error) {
	if r.Accepted || r.Bridge != work.NoBridge || !s.HasBridges() {
		home, err := size(s, r, spec)
		if err == nil && spec.Bridge != work.NoBridge && !spec.Worker.GPUs.Whole() {
			return nil, refusal.Unfit.Errorf("the job may run on Kubernetes, which %s", noFractions)
		}
		return home, err
	}
	asPods := *spec
	asPods.Bridge, asPods.Within = work.AnyBridge, cmp.Or(spec.Within, work.Cluster)
	plain := r
	plain.NVLink = false
	home, errAsPods := size(s, plain, &asPods)
	obstacle := whyNotPods(r, &asPods)
	if obstacle == "" {
		*spec = asPods
		return home, errAsPods
	}
	home, err := size(s, r, spec)
	if err != nil && errAsPods == nil && !fitsBare(s, asPods.Shape) {
		return nil, refusal.Unfit.Errorf("only Kubernetes nodes could hold the job, and Ebb on Kubernetes %s", obstacle)
	}
	return home, err
}

func fitsBare(s *cluster.State, shape work.Shape) bool {
	shape.Bridge = work.NoBridge
	return homePool(s, shape) != nil
}

const noFractions = "gives out only whole GPUs"

// whyNotPods completes "Ebb on Kubernetes …", or is empty if the job can run there.
func whyNotPods(r work.Request, spec *work.Spec) string {
	switch {
	case r.Slurm != nil:
		return "does not run Slurm's scripts"
	case spec.Image == "":
		return "runs only jobs that have an --image"
	case !spec.Worker.GPUs.Whole():
		return noFractions
	case r.NVLink:
		return "cannot honour --nvlink, since the kubelet chooses the GPUs"
	case spec.Signal != work.Signals()[0]:
		return "cannot honour --signal, since the kubelet sends the image's stop signal"
	case r.Output != "":
		return "cannot honour --output; use ebb logs"
	case r.Terminal.Exists():
		return "has no interactive jobs; submit a job, and enter it with ebb exec"
	}
	return ""
}

// namespaceBudget returns the budget that pays for a workload. Its bridge vouches for the user.
func namespaceBudget(s *cluster.State, r work.Request) (*cluster.Budget, error) {
	if r.Budget != "" {
		if b := s.Budgets.ByPath(r.Budget); b != nil {
			return b, nil
		}
		return nil, refusal.Invalid.Errorf("the budget of namespace %s is %.80q, but there is no such budget",
			r.Workload.Namespace, r.Budget)
	}
	if b := impliedBudget(s, ""); b != nil && membership.MaySubmit(config.Person{}, b) {
		return b, nil
	}
	return nil, refusal.Denied.Errorf(
		"namespace %s has no budget; ask an operator to set the annotation scheduling.ebb/budget on it",
		r.Workload.Namespace)
}

func checkWorkload(r work.Request) error {
	if err := r.Workload.Check(); err != nil {
		return refusal.Invalid.Errorf("workload %v", err)
	}
	if _, err := config.ParseUser(r.User); err != nil {
		return refusal.Invalid.Errorf("user is %.140q, %v", r.User, err)
	}
	if len(r.Command) > 0 || r.Image != "" || r.Slurm != nil || r.Terminal.Exists() || r.Array != (work.Array{}) ||
		r.Retry.Times > 0 || r.MinWorkers != nil || len(r.Dependencies) > 0 {
		return refusal.Invalid.Errorf("a workload takes no command, image, array, retries, dependencies or min_workers")
	}
	return CheckEligibility(r.Eligibility)
}

// CheckEligibility refuses one that is not well formed.
func CheckEligibility(e work.Eligibility) error {
	if err := e.CheckEligibility(); err != nil {
		return refusal.Invalid.Errorf("eligibility %v", err)
	}
	return nil
}

func lacksEligibleNodes(s *cluster.State, shape work.Shape) string {
	const where = "on nodes that its selectors, tolerations and volumes allow"
	if most := mostHeld(s, shape); most > 0 {
		return fmt.Sprintf("%s, but in any one pool those nodes can hold at most %d of its workers", where, most)
	}
	return where + ", but they allow no suitable node"
}
