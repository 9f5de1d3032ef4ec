package clusterfile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/yamlwalk"
)

// Limits on the budget tree.
const (
	maxBudgets  = 10_000
	maxMembers  = 10_000
	maxManagers = 100
	maxListed   = 100_000 // members, managers and pool shares of all budgets together
	maxPools    = 64      // that pool_shares name
)

// A treeReader reads the budgets of one document.
type treeReader struct {
	tree    config.Budgets
	listed  int
	renames []rename
}

// A rename is a formerly, which can only be checked once the whole tree is known.
type rename struct {
	from, to string
	place    yamlwalk.Value
}

func readBudgets(tree *config.Budgets, v yamlwalk.Value) {
	var r treeReader
	r.readSiblings(v, config.Budget{HPLimit: config.Unlimited})
	r.checkRenames()
	*tree = r.tree
	switch budgets, pools := len(r.tree), len(r.tree.Pools()); {
	case budgets == 0 || budgets > maxBudgets:
		v.Problem("has %d budgets, expected 1 to %d", budgets, maxBudgets)
	case pools > maxPools:
		v.Problem("has pool_shares for %d pools, expected at most %d", pools, maxPools)
	case r.listed > maxListed:
		v.Problem("has %d members, managers and pool shares in all, expected at most %d", r.listed, maxListed)
	}
}

func (r *treeReader) readSiblings(siblings yamlwalk.Value, parent config.Budget) {
	taken := map[string]bool{}
	siblings.List(func(v yamlwalk.Value) {
		var name string
		var children *yamlwalk.Value
		b := config.PlainBudget()
		v.Mapping(yamlwalk.Keys{
			"name":            yamlwalk.Into(&name, config.ParseName),
			"formerly":        yamlwalk.Into(&b.Formerly, config.ParsePath),
			"share":           yamlwalk.Into(&b.Share, config.ParseShare),
			"pool_shares":     func(v yamlwalk.Value) { b.PoolShares = readPoolShares(v) },
			"hp_limit":        yamlwalk.Into(&b.HPLimit, config.ParseLimit),
			"gpu_limit":       yamlwalk.Into(&b.GPULimit, config.ParseLimit),
			"user_hp_limit":   yamlwalk.Into(&b.PerUser.HP, config.ParseLimit),
			"user_gpu_limit":  yamlwalk.Into(&b.PerUser.GPUs, config.ParseLimit),
			"user_max_queued": yamlwalk.Into(&b.PerUser.MaxQueued, config.ParseMaxQueued),
			"classes":         func(v yamlwalk.Value) { b.Classes = readClasses(v) },
			"max_time":        yamlwalk.Into(&b.MaxTime, config.ParseMaxTime),
			"max_queued":      yamlwalk.Into(&b.MaxQueued, config.ParseMaxQueued),
			"spending_limit":  yamlwalk.Into(&b.SpendingLimit, config.ParseSpendingLimit),
			"members":         func(v yamlwalk.Value) { b.Members = readMembers(v) },
			"managers":        func(list yamlwalk.Value) { b.Managers = readUserNames(list, maxManagers) },
			"children":        func(v yamlwalk.Value) { children = &v },
		}, "name")
		b.Path = strings.TrimPrefix(parent.Path+"/"+name, "/")
		if taken[name] && name != "" {
			v.Problem("repeats the name %s; siblings need different names", b.Path)
		}
		if len(b.Path) > config.MaxPath {
			v.Problem("has a path of %d bytes, expected at most %d", len(b.Path), config.MaxPath)
		}
		if b.HPLimit > parent.HPLimit {
			v.Problem("has an hp_limit of %s, expected at most the %s of its parent, %s",
				config.FormatLimit(b.HPLimit), config.FormatLimit(parent.HPLimit), parent.Path)
		}
		if b.Formerly != "" {
			r.renames = append(r.renames, rename{b.Formerly, b.Path, v})
		}
		taken[name] = true
		r.tree, r.listed = append(r.tree, b), r.listed+len(b.Members)+len(b.Managers)+len(b.PoolShares)
		if children != nil {
			r.readSiblings(*children, b)
		}
	})
}

// checkRenames refuses what would mean something else when the document is applied a second time.
func (r *treeReader) checkRenames() {
	paths, heirs := r.tree.Paths(), map[string]string{}
	for _, rename := range r.renames {
		switch {
		case paths[rename.from]:
			rename.place.Problem("was formerly %s, which is also a budget of this document; "+
				"rename first, and use the old path again in a later revision", rename.from)
		case heirs[rename.from] != "":
			rename.place.Problem("was formerly %s, and so was %s; only one can keep its history",
				rename.from, heirs[rename.from])
		}
		heirs[rename.from] = rename.to
	}
}

func readPoolShares(v yamlwalk.Value) (shares []config.PoolShare) {
	v.Entries(func(pool, share yamlwalk.Value) {
		var s config.PoolShare
		yamlwalk.Into(&s.Pool, config.ParsePool)(pool)
		yamlwalk.Into(&s.Share, config.ParseShare)(share)
		shares = append(shares, s)
	})
	slices.SortFunc(shares, func(x, y config.PoolShare) int { return cmp.Compare(x.Pool, y.Pool) })
	return shares
}

// An empty list of classes or members reads as none, but would mean all.
func readClasses(list yamlwalk.Value) []work.Class {
	if list.Empty() {
		list.Problem("is empty; leave it out to allow every class")
	}
	return readSet(list, work.ParseClass)
}

func readMembers(list yamlwalk.Value) []string {
	if list.Empty() {
		list.Problem("is empty; name a user, or remove the key to allow everyone who may use the parent budget")
	}
	return readUserNames(list, maxMembers)
}

func readUserNames(list yamlwalk.Value, most int) []string {
	users := readSet(list, config.ParseMember)
	if len(users) > most {
		list.Problem("has %d users, expected at most %d", len(users), most)
	}
	return users
}
