//go:build !client

package cli

import (
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

// mostProcesses is the kernel's own limit.
const mostProcesses = 1 << 22

func addConfinementFlags(flags *pflag.FlagSet, c *agent.Confinement) {
	flags.Var(value(&c.Limits, "KIND", "", parseLimits), "limits",
		"hard caps each worker's CPU and memory, soft only weighs its CPU, none makes no cgroups (default soft under ebb up or with pretend GPUs, else hard)")
	flags.Var(value(&c.MaxProcesses, "N", strconv.Itoa(agent.DefaultMaxProcesses), whole(64, mostProcesses)),
		"max-processes",
		"how many processes and threads a worker may have")
	flags.Var(value(&c.Parent, "PATH", "", parseCgroupPath), "cgroup-parent",
		"the cgroup under which workers' cgroups are made, which must serve nothing else (default this process's own)")
}

func parseCgroupPath(text string) (string, error) {
	if !path.IsAbs(text) || strings.HasPrefix(text, "/sys/fs/cgroup") {
		return "", errors.New("expected a path as in /proc/self/cgroup, such as /system.slice/ebb-workers.service")
	}
	return path.Clean(text), nil
}

func addReserveFlags(flags *pflag.FlagSet, r *agent.Reserve) {
	flags.Var(value(&r.CPUs, "N", "", parseCPUs), "reserve-cpus",
		"CPUs that are kept for the system, and not offered to jobs (default 0)")
	flags.Var(value(&r.Memory, "SIZE", "", given(unit.ParseBytes)), "reserve-memory",
		"memory that is kept likewise, such as 32G (default 5% of it, up to 16G)")
}

func parseCPUs(text string) (unit.CPUs, error) {
	count, err := parseCount(text)
	cpus, _ := unit.CPUsOf(count) // which takes what parseCount does
	return cpus, err
}

func parseLimits(text string) (agent.Limits, error) {
	if !slices.Contains([]agent.Limits{agent.HardLimits, agent.SoftLimits, agent.NoLimits}, agent.Limits(text)) {
		return "", errors.New("expected hard, soft or none")
	}
	return agent.Limits(text), nil
}

func addUserFlags(flags *pflag.FlagSet) *agent.Users {
	var u agent.Users
	flags.StringVar(&u.Default, "default-user", "",
		"the Unix user, by `NAME`, for those who have none in cluster.yaml (default: their jobs fail)")
	flags.BoolVar(&u.AllowRoot, "allow-root", false, "run the jobs of a Unix user whose uid is 0")
	flags.StringVar(&u.Path, "job-path", agent.DefaultPath, "the `PATH` of a job that sets none")
	flags.Var(value(&u.PassEnv, "NAMES", "", listOf(parsePassedVariable)), "pass-env",
		"the agent's variables that jobs get, separated by commas")
	flags.StringVar(&u.ScratchDir, "scratch-dir", agent.DefaultScratchDir,
		"the `DIR` in which each worker gets a scratch directory")
	return &u
}

func parsePassedVariable(name string) (string, error) {
	switch name {
	case "EBB_TOKEN":
		return "", errors.New("jobs may not have the agent's token")
	case "PATH":
		return "", errors.New("set the PATH of jobs with --job-path")
	}
	return name, nil
}
