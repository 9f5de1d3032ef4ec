//go:build !client

package cli

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

func addHookFlags(flags *pflag.FlagSet, h *agent.Hooks) {
	duration := func(into *time.Duration, name string, byDefault time.Duration, usage string) {
		parse := config.DurationBetween(time.Second, unit.Day)
		flags.Var(value(into, "DURATION", unit.FormatDuration(byDefault), parse), name, usage)
	}
	flags.StringVar(&h.Prolog, "prolog", "",
		"a program `FILE` to run before each worker; if it fails, the node drains and the job is requeued")
	duration(&h.PrologTimeout, "prolog-timeout", agent.DefaultHookTimeout,
		"how long the prolog may run; keep it below jobs.launch_timeout")
	flags.StringVar(&h.Epilog, "epilog", "", "a program `FILE` to run after each worker; if it fails, the node drains")
	duration(&h.EpilogTimeout, "epilog-timeout", agent.DefaultHookTimeout, "how long the epilog may run")
	flags.StringVar(&h.HealthCheck, "health-check", "",
		"a program `FILE` to run at start-up and then periodically; the node drains until the program succeeds again")
	duration(&h.HealthCheckTimeout, "health-check-timeout", agent.DefaultHealthCheckTimeout,
		"how long the health check may run")
	duration(&h.HealthCheckEvery, "health-check-interval", agent.DefaultHealthCheckEvery,
		"the time from the end of one health check to the start of the next")
}
