// Package registry lists the policies under the names that cluster.yaml and the simulator use.
package registry

import (
	"slices"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy/baseline"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy/ebb"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy/gfs"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy/peers"
	"github.com/ebb-scheduler/ebb/services/placement/internal/policy/textbook"
)

type entry struct {
	name config.Policy
	new  func(policy.Inputs) policy.Policy
}

var policies = []entry{
	{config.Ebb, ebb.New},
	{config.GFS, gfs.New},
	{config.Kueue, peers.Kueue},
	{config.KAI, peers.KAI},
	{config.KAIMinRuntime, peers.WithMinRuntime(peers.KAI)},
	{config.Slurm, peers.Slurm},
	{config.SlurmMinRuntime, peers.WithMinRuntime(peers.Slurm)},
	{config.Static, baseline.Static},
	{config.Reactive, baseline.Reactive},
	{config.Open, baseline.Open},
	{config.FGD, baseline.FGD},
	{config.FCFS, baseline.FCFS},
	{config.EASY, textbook.EASY},
	{config.SRPT, textbook.SRPT},
	{config.ServerFilling, textbook.ServerFilling},
}

// Names returns those of all the policies.
func Names() (names []config.Policy) {
	for _, p := range policies {
		names = append(names, p.name)
	}
	return names
}

// New returns the policy that a config names. A stored config must always load, so a name that is not
// here gets the default policy.
func New(in policy.Inputs) policy.Policy {
	i := slices.IndexFunc(policies, func(p entry) bool { return p.name == in.Config.Policy })
	return policies[max(i, 0)].new(in)
}
