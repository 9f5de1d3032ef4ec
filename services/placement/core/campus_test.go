package core_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
)

// A campus is a made-up cluster and its users. All of it grows with its GPUs.
type campus struct {
	random *rand.Rand
	config config.Config
	nodes  []work.Inventory
	users  []user
}

// A user submits the same few kinds of job again and again.
type user struct {
	organization int
	habits       [3]work.Request
}

const (
	gpusPerUser          = 10
	usersPerTeam         = 5
	teamsPerOrganization = 4
	nodesPerRack         = 16
)

func newCampus(gpus int, seed uint64) *campus {
	c := &campus{random: rand.New(rand.NewPCG(seed, 0)), config: config.Default()}
	for i := range gpus / 8 {
		c.nodes = append(c.nodes, campusNode(i))
	}
	for i := range gpus / gpusPerUser {
		team := i / usersPerTeam
		u := user{organization: team / teamsPerOrganization}
		budget := fmt.Sprintf("org%d/team%d", u.organization, team)
		if i%(usersPerTeam*teamsPerOrganization) == 0 {
			b := config.OpenBudget(fmt.Sprint("org", u.organization))
			b.Share, b.HPLimit = config.OneShare*pick[config.Share](c.random, 1, 1, 2, 4), 64*unit.GPU
			c.config.Budgets = append(c.config.Budgets, b)
		}
		if i%usersPerTeam == 0 {
			c.config.Budgets = append(c.config.Budgets, config.OpenBudget(budget))
		}
		for k := range u.habits {
			u.habits[k] = c.habit(fmt.Sprint("user", i), budget)
		}
		c.users = append(c.users, u)
	}
	return c
}

func campusNode(i int) work.Inventory {
	rack := i / nodesPerRack
	n := work.Inventory{
		Node: work.NodeName(fmt.Sprint("n", i)), AgentID: "agent", CPUs: 128 * unit.CPU, Memory: 1024 * unit.GiB,
		Pool: [...]work.Pool{"H100", "A100", "H100", "L40", "A100", "H100"}[rack%6],
	}
	n.Rack = work.Group(fmt.Sprint("r", rack))
	if i%4 == 0 {
		n.Labels = "disk=nvme"
	}
	for device := range 8 {
		n.Devices = append(n.Devices, fmt.Sprint(i, "-", device))
	}
	return n
}

func pick[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func (c *campus) habit(name, budget string) work.Request {
	r := work.Request{User: name, Budget: budget, Command: []string{"train"}, Class: work.Budgeted}
	r.WorkerGPUs = new(pick[unit.GPUs](c.random, 250, 500, 1000, 1000, 1000, 1000, 1000, 2000, 2000, 4000, 8000))
	if c.random.IntN(10) == 0 {
		r.Workers, r.WorkerGPUs = new(pick(c.random, 2, 2, 2, 4, 4, 8)), new(8*unit.GPU)
		r.Within = pick(c.random, work.Anywhere, work.Anywhere, work.Anywhere, work.Rack)
	}
	r.Models = pick[work.Models](c.random, "", "", "", "H100", "H100", "A100", "L40")
	if r.Within == work.Anywhere && c.random.IntN(10) == 0 {
		r.Labels = "disk=nvme"
	}
	r.TimeLimit = pick(c.random, 0, 0, 12*time.Hour, 2*unit.Day)
	switch c.random.IntN(10) {
	case 0, 1:
		r.Class = work.Spot
	case 2:
		r.Class = work.Unallocated
	default:
		r.MinRuntime = new(pick(c.random, 15*time.Minute, time.Hour, 4*time.Hour, 4*time.Hour, 8*time.Hour, 8*time.Hour,
			8*time.Hour))
	}
	return r
}

// request returns a job of some user, of whom a few submit much. One job in seven is hp. A backlog
// has those only in every fifth organization, which is then at its limit.
func (c *campus) request(backlog bool) work.Request {
	const scatter = 7919 // a prime, which spreads the busy users over the organizations
	u := c.users[int(math.Pow(c.random.Float64(), 2)*float64(len(c.users)))*scatter%len(c.users)]
	r := u.habits[c.random.IntN(len(u.habits))]
	if c.random.IntN(7) == 0 && (!backlog || u.organization%5 == 0) {
		r.Class, r.MinRuntime = work.HP, nil
	}
	return r
}

// runTime has a median of an hour, and a long tail.
func (c *campus) runTime() time.Duration {
	return time.Duration(float64(time.Hour) * min(100, math.Exp(1.2*c.random.NormFloat64())))
}
