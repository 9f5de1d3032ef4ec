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
		"hard limits each worker's CPU and memory, soft only sets its CPU weight, "+
			"and none creates no cgroups (default soft under ebb up or with pretend GPUs, otherwise hard)")
	flags.Var(value(&c.MaxProcesses, "N", strconv.Itoa(agent.DefaultMaxProcesses), whole(64, mostProcesses)),
		"max-processes",
		"how many processes and threads a worker may have")
	flags.Var(value(&c.Parent, "PATH", "", parseCgroupPath), "cgroup-parent",
		"the parent cgroup for workers, which nothing else may use (default the cgroup of this process)")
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
		"memory that is kept for the system, such as 32G (default 5% of the node's memory, up to 16G)")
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
		"the `NAME` of the Unix user that runs jobs for users with no unix_user in cluster.yaml (default: "+
			"their jobs fail)")
	flags.BoolVar(&u.AllowRoot, "allow-root", false, "allow jobs to run as a Unix user whose uid is 0")
	flags.StringVar(&u.Path, "job-path", agent.DefaultPath, "the `PATH` variable for jobs that do not set their own")
	flags.Var(value(&u.PassEnv, "NAMES", "", listOf(parsePassedVariable)), "pass-env",
		"the agent's environment variables to pass to jobs, separated by commas")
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
