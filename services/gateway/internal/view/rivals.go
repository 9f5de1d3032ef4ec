package view

import (
	"slices"
	"time"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/fairshare"
)

const maxRivals = 10

// A rival is a budget with all under it, or one user of a budget.
type rival struct {
	budget  *cluster.Budget
	user    string
	waiting bool
}

func (r rival) message() *ebbv1.Rival {
	return &ebbv1.Rival{Budget: r.budget.Path, User: r.user, Waiting: r.waiting}
}

// rivals returns those who stand well enough to displace a job: first those with work waiting, and
// then the nearest to it in the tree.
func rivals(s *cluster.State, j *cluster.Job, now time.Time) []rival {
	standings, waiting := fairshare.Of(s, j.Pool, now), whoWaits(j.Pool)
	place := standings.PlaceOf(j)
	var busy, idle []rival
	for _, r := range neighbours(s, j) {
		switch {
		case !standings.PlaceFor(r.budget, r.user).Displaces(place):
		case waiting[r]:
			busy = append(busy, rival{r.budget, r.user, true})
		default:
			idle = append(idle, r)
		}
	}
	return append(busy, idle...)
}

// asSeenBy lets a budget stand, once, for those of its users whose work a caller may not see.
func asSeenBy(c authz.Caller, s *cluster.State, all []rival) (seen []rival) {
	listed := map[*cluster.Budget]bool{}
	for _, r := range all {
		if r.user != "" && !c.Sees(authz.Owner{Budget: r.budget.ID, User: r.user}, s) {
			if listed[r.budget] {
				continue
			}
			r.user, listed[r.budget] = "", true
		}
		seen = append(seen, r)
	}
	return seen
}

// neighbours returns all that branches off the path from a job's user up to the root. Standings are
// compared where paths part, so nothing deeper need be looked at.
func neighbours(s *cluster.State, j *cluster.Job) (found []rival) {
	onPath, users := map[*cluster.Budget]bool{}, map[*cluster.Budget][]string{}
	for _, a := range j.Pool.Accounts() {
		if !a.Former {
			users[a.Budget] = append(users[a.Budget], a.User)
		}
	}
	addBudgets := func(siblings []*cluster.Budget) {
		for _, b := range siblings {
			if !onPath[b] {
				found = append(found, rival{budget: b})
			}
		}
	}
	for b := range j.Payer.Lineage() {
		onPath[b] = true
		for above := range b.Lineage() {
			users[b] = append(users[b], above.Members...)
		}
		users[b] = slices.DeleteFunc(users[b], config.IsGroup)
		slices.Sort(users[b])
		for _, user := range slices.Compact(users[b]) {
			found = append(found, rival{budget: b, user: user})
		}
		addBudgets(b.Children)
	}
	addBudgets(s.Budgets.Organizations())
	return found
}

func whoWaits(pool *cluster.Pool) map[rival]bool {
	waiting := map[rival]bool{}
	for _, a := range pool.Accounts() {
		if a.Wanted.GPUs() > a.Held.GPUs() {
			waiting[rival{budget: a.Budget, user: a.User}] = true
			for b := range a.Budget.Lineage() {
				waiting[rival{budget: b}] = true
			}
		}
	}
	return waiting
}
