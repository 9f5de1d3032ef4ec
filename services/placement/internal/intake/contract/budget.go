package contract

import (
	"cmp"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/membership"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

func findPayer(s *cluster.State, r work.Request) (*cluster.Budget, error) {
	if r.Workload != nil {
		return namespaceBudget(s, r)
	}
	return findBudget(s, r.User, r.Budget)
}

// findBudget returns the budget that pays, if the user may charge it.
func findBudget(s *cluster.State, user, wanted string) (*cluster.Budget, error) {
	b, person := s.Budgets.ByPath(wanted), s.Directory.Person(user)
	if wanted == "" {
		b = impliedBudget(s, user)
	}
	if b != nil && membership.MaySubmit(person, b) {
		return b, nil
	}
	var open []string
	for _, other := range s.Config.Budgets {
		if membership.MaySubmit(person, s.Budgets.ByID(other.ID)) {
			open = append(open, other.Path)
		}
	}
	switch {
	case len(open) == 0:
		return nil, refusal.Denied.Errorf(
			"%s is not a member of any budget; ask a manager or an admin to add you to one", user)
	case wanted == "":
		return nil, refusal.Invalid.Errorf("budget is missing, expected one of %s", list(open))
	case b == nil:
		return nil, refusal.Invalid.Errorf("budget is %.80q, expected one of %s", wanted, list(open))
	}
	return nil, refusal.Denied.Errorf("%s is not a member of budget %s; ask its manager or an admin, or use one of %s",
		user, b.Path, list(open))
}

// impliedBudget returns the one for a job that names none, or nil.
func impliedBudget(s *cluster.State, user string) *cluster.Budget {
	if all := s.Config.Budgets; len(all) == 1 {
		return s.Budgets.ByID(all[0].ID)
	}
	return cmp.Or(membership.Home(s.Directory.Person(user), s), s.Budgets.ByPath(config.DefaultBudget))
}

// timeLimit holds a time limit to the least max_time of the lineage, which is also its default.
func timeLimit(payer *cluster.Budget, asked time.Duration) (time.Duration, error) {
	var strictest *cluster.Budget
	for b := range payer.Lineage() {
		if b.MaxTime > 0 && (strictest == nil || b.MaxTime < strictest.MaxTime) {
			strictest = b
		}
	}
	switch {
	case strictest == nil:
		return asked, nil
	case asked > strictest.MaxTime:
		return 0, refusal.Unfit.Errorf(
			"the job asks for a time limit of %s, but the max_time of budget %s is %s; ask for less, or have the limit raised",
			unit.FormatDuration(asked), strictest.Path, unit.FormatDuration(strictest.MaxTime))
	}
	return cmp.Or(asked, strictest.MaxTime), nil
}

// checkLimits refuses a job that some budget of the lineage would never let start.
func checkLimits(payer *cluster.Budget, spec *work.Spec) error {
	shape := spec.Shape
	for b := range payer.Lineage() {
		if !allowsClass(b, shape.Class) {
			allowed := make([]string, len(b.Classes))
			for i, class := range b.Classes {
				allowed[i] = class.String()
			}
			return refusal.Unfit.Errorf("the job's class is %s, but budget %s allows only %s",
				shape.Class, b.Path, list(allowed))
		}
	}
	for limit := range payer.Limits(spec.User, shape.Class) {
		switch most := limit.Most(); {
		case limit.OfHP && (shape.GPUs() > most || most == 0):
			return refusal.Unfit.Errorf(
				"the job asks for %s GPUs as hp, but the %s of budget %s is %s; use another class, or have the limit raised",
				shape.GPUs(), limit.Key(), limit.Budget.Path, most)
		case shape.GPUs() > most:
			return refusal.Unfit.Errorf(
				"the job asks for %s GPUs, but the %s of budget %s is %s; ask for fewer, or have the limit raised",
				shape.GPUs(), limit.Key(), limit.Budget.Path, most)
		}
	}
	return nil
}

// CheckQueue refuses a user's jobs that would give some budget of the lineage more than its fill of waiting
// ones. They may come from another budget, and already count where the two lineages meet.
func CheckQueue(payer, from *cluster.Budget, user string, jobs int) error {
	for b := range payer.Lineage() {
		if from.Under(b) {
			break
		}
		err := cmp.Or(checkQueued(b, "max_queued", b.MaxQueued, "its", b.Waiting, jobs),
			checkQueued(b, "user_max_queued", b.PerUser.MaxQueued, user+"'s", b.UseBy(user).Waiting, jobs))
		if err != nil {
			return err
		}
	}
	return nil
}

func checkQueued(b *cluster.Budget, key string, most int, whose string, waiting, jobs int) error {
	switch {
	case most == 0 || waiting+jobs <= most:
		return nil
	case jobs > 1:
		return refusal.Full.Errorf(
			"the array has %d jobs, but the %s of budget %s is %d, and the number of %s queued jobs is %d; "+
				"use fewer indexes, or have the limit raised", jobs, key, b.Path, most, whose, waiting)
	}
	return refusal.Full.Errorf("the %s of budget %s is %d, and the number of %s queued jobs is %d; "+
		"try again when some have started, or have the limit raised", key, b.Path, most, whose, waiting)
}
