// Package fairshare compares the usage of each budget and user with their share, in one pool or in several pools
// together.
//
// A budget's or user's standing is its fraction of the shares divided by its fraction of the usage, both counted among
// its siblings. Two users are compared by their ancestors at the level where their paths in the tree diverge. So every
// user under a budget with a better standing comes before every user under a sibling of that budget.
package fairshare

import (
	"cmp"
	"slices"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/cluster"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A Tree is the standings in one pool at one moment. It has only the branches that have accounts.
type Tree struct {
	state    *cluster.State
	pool     *cluster.Pool
	class    work.Class // whose jobs go by it
	now      time.Time
	advances int
	root     branch
	budgets  map[*cluster.Budget]*branch
	ownJobs  map[*cluster.Budget]*branch
	accounts map[*cluster.Account]*branch
	// newcomers had no account when the tree was made. visitors have one only in pools that are counted with this one.
	newcomers, visitors map[member]*branch
	// weights are those of the pools that are counted together. It is nil if this one is counted by itself.
	weights map[*cluster.Pool]config.Weight
}

// A member is a user of a budget.
type member struct {
	budget *cluster.Budget
	user   string
}

// A branch is the whole pool, a budget, a parent budget's own jobs, or a user.
type branch struct {
	parent   *branch
	children []*branch        // without newcomers
	budget   *cluster.Budget  // nil for the pool
	account  *cluster.Account // nil unless it is a user
	depth    int
	share    config.Share
	shares   config.Share // of its children together
	used     unit.GPUTime

	uncounted config.Share // a newcomer's, which is not in its parent's shares
	countedAt int          // the advance after which an organization was last counted
	ordered   bool         // whether its children are in the order of their standings
}

// Of returns the standings by budget time. That is what hp and budgeted attempts have held within
// the window, and the protected time that they have yet to use: without that, one team could take
// a whole pool in a single round.
func Of(s *cluster.State, pool *cluster.Pool, now time.Time) *Tree {
	return grow(s, pool, work.Budgeted, now)
}

// moment stands in for the protection that unallocated jobs do not have.
const moment = time.Second

// OfUnallocated returns the standings by what unallocated jobs hold now. They are never charged,
// so this only spreads the leftovers.
func OfUnallocated(s *cluster.State, pool *cluster.Pool) *Tree {
	return grow(s, pool, work.Unallocated, time.Time{})
}

func grow(s *cluster.State, pool *cluster.Pool, class work.Class, now time.Time) *Tree {
	t := &Tree{
		state:     s,
		pool:      pool,
		class:     class,
		now:       now,
		budgets:   map[*cluster.Budget]*branch{},
		ownJobs:   map[*cluster.Budget]*branch{},
		accounts:  make(map[*cluster.Account]*branch, len(pool.Accounts())),
		newcomers: map[member]*branch{},
	}
	t.root.shares = t.sharesOf(s.Budgets.Organizations())
	if class == work.Budgeted {
		t.weights, t.visitors = weightsOf(s, pool), map[member]*branch{}
	}
	for _, counted := range t.pools() {
		for _, a := range counted.Accounts() {
			if a.Former {
				t.budget(a.Budget).charge(t.usage(a))
			} else {
				t.count(a)
			}
		}
	}
	return t
}

func (t *Tree) usage(a *cluster.Account) unit.GPUTime {
	if t.class == work.Unallocated {
		return a.Unallocated.GPUs().For(moment)
	}
	held := a.Held.Between(t.now.Add(-t.state.Config.FairShare.Window), t.now)
	return t.weigh(a.Pool(), held+a.Promised(t.now))
}

// count brings a user's leaf up to date. One who has had nothing, and wants nothing, gets none.
func (t *Tree) count(a *cluster.Account) {
	key := member{a.Budget, a.User}
	own, used, leaf := a, t.usage(a), t.accounts[a]
	if t.weights != nil {
		own, used = t.pool.Account(a.Budget, a.User), t.jointUsage(key)
		leaf = cmp.Or(t.accounts[own], t.visitors[key])
	}
	if leaf == nil {
		if used <= 0 && a.Jobs() == 0 {
			return
		}
		if was := t.newcomers[key]; was != nil {
			was.charge(-was.used)
		}
		leaf = t.users(a.Budget).adopt()
	}
	if own == nil {
		t.visitors[key] = leaf
	} else if leaf.account == nil {
		leaf.account, t.accounts[own] = own, leaf
	}
	leaf.charge(used - leaf.used)
}

func (t *Tree) sharesOf(siblings []*cluster.Budget) (shares config.Share) {
	for _, b := range siblings {
		shares += b.ShareIn(t.pool.Name)
	}
	return shares
}

func (t *Tree) budget(b *cluster.Budget) *branch {
	if b == nil {
		return &t.root
	}
	if t.budgets[b] == nil {
		parent := t.budget(b.Parent)
		t.budgets[b] = &branch{
			parent: parent, budget: b, depth: parent.depth + 1, share: b.ShareIn(t.pool.Name),
			shares: t.sharesOf(b.Children),
		}
		parent.children = append(parent.children, t.budgets[b])
	}
	return t.budgets[b]
}

// users returns the branch whose equal leaves a budget's users are. If the budget has children,
// its own users stand together as one more, so that a new colleague takes nothing from those.
func (t *Tree) users(b *cluster.Budget) *branch {
	if len(b.Children) == 0 {
		return t.budget(b)
	}
	if t.ownJobs[b] == nil {
		t.ownJobs[b] = t.budget(b).adopt()
	}
	return t.ownJobs[b]
}

// adopt gives the branch another child, with one share.
func (b *branch) adopt() *branch {
	child := &branch{parent: b, budget: b.budget, depth: b.depth + 1, share: config.OneShare}
	b.shares, b.children = b.shares+config.OneShare, append(b.children, child)
	return child
}

func (b *branch) charge(used unit.GPUTime) {
	for ; b != nil; b = b.parent {
		b.used, b.ordered = b.used+used, false
	}
}

// OwesOthersThan reports whether another organization has work waiting, and has not had more than its share.
func (t *Tree) OwesOthersThan(organization *cluster.Budget) bool {
	return slices.ContainsFunc(t.pool.Accounts(), func(a *cluster.Account) bool {
		return a.Wanted.GPUs() > a.Held.GPUs() && a.Budget.Root() != organization &&
			!t.budget(a.Budget.Root()).overShare(0)
	})
}

// A Place is where a user of a budget is in a tree.
type Place struct{ leaf *branch }

// PlaceOf returns the place of a job's user, who need not have had anything of the pool.
func (t *Tree) PlaceOf(j *cluster.Job) Place {
	if leaf := t.accounts[j.Account()]; leaf != nil {
		return Place{leaf}
	}
	if a := j.Account(); t.advances > 0 && a != nil && a.Pool() == t.pool {
		t.count(a) // it has opened since the tree was made
	}
	return t.PlaceFor(j.Payer, j.User)
}

// PlaceFor returns the place that a job of that budget and user would have.
func (t *Tree) PlaceFor(b *cluster.Budget, user string) Place {
	if leaf := t.accounts[t.pool.Account(b, user)]; leaf != nil {
		return Place{leaf}
	}
	key := member{b, user}
	if leaf := t.visitors[key]; leaf != nil {
		return Place{leaf}
	}
	if t.newcomers[key] == nil {
		// Asking must not change the standings of others, so a newcomer's share counts only for them.
		parent := cmp.Or(t.ownJobs[b], t.budget(b))
		t.newcomers[key] = &branch{
			parent: parent, depth: parent.depth + 1, share: config.OneShare, uncounted: config.OneShare,
		}
	}
	return Place{t.newcomers[key]}
}

// Charge counts a job that has been given its GPUs in a pool since the tree was made, if that pool counts here.
func (t *Tree) Charge(j *cluster.Job, pool *cluster.Pool, s work.Shape) {
	if t.counts(pool) {
		t.PlaceOf(j).leaf.charge(t.weigh(pool, s.GPUs().For(cmp.Or(s.Protection, moment))))
	}
}

// Release takes what is left of an attempt's promise out of the tree, since it is about to be evicted.
func (t *Tree) Release(a *cluster.Attempt, now time.Time) {
	if j := a.Job; t.counts(j.Pool) {
		leaf := t.PlaceOf(j).leaf
		leaf.charge(-min(leaf.used, t.weigh(j.Pool, j.GPUs().For(max(0, a.PromisedUntil(now).Sub(now))))))
	}
}

// OverShare reports whether the place's organization has had more than its share.
func (p Place) OverShare() bool { return p.at(1).overShare(0) }

// at returns the place's ancestor at a depth, or its leaf if it is not that deep.
func (p Place) at(depth int) *branch {
	b := p.leaf
	for b.depth > depth {
		b = b.parent
	}
	return b
}

// Compare is negative if p goes before q. Where their ancestors tie, their descendants decide.
func (p Place) Compare(q Place) int {
	for depth := 1; depth <= max(p.leaf.depth, q.leaf.depth); depth++ {
		if order := p.at(depth).compare(q.at(depth)); order != 0 {
			return order
		}
	}
	return 0
}

// Displaces reports whether a waiting job at p may take the GPUs of an unprotected one at q, in the
// same tree. Where their paths part, q must be over its share, and p must stand clearly better.
func (p Place) Displaces(q Place) bool {
	for depth := 1; depth <= min(p.leaf.depth, q.leaf.depth); depth++ {
		if mine, theirs := p.at(depth), q.at(depth); mine != theirs {
			return theirs.overShare(mine.uncounted+theirs.uncounted) && mine.clearlyBetter(theirs)
		}
	}
	return false
}
