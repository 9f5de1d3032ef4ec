package cli

import (
	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/ebb/internal/release"
)

// An entry is a top-level command that has not been built yet.
type entry struct {
	name  string
	build func() *cobra.Command
}

type group struct {
	title   string
	entries []entry
}

func groups() []group {
	return []group{
		{"Jobs:", []entry{
			{"submit", submitCommand},
			{"run", runCommand},
			{"attach", attachCommand},
			{"exec", execCommand},
			{"jobs", jobsCommand},
			{"job", jobCommand},
			{"why", whyCommand},
			{"logs", logsCommand},
			{"wait", waitCommand},
			{"cancel", cancelCommand},
			{"hold", holdCommand},
			{"release", releaseCommand},
			{"update", updateCommand},
			{"requeue", requeueCommand},
			{"workspace", workspaceCommand},
			{"port-forward", portForwardCommand},
			{"notify", notifyCommand},
			{"report", reportCommand},
		}},
		{"The cluster:", []entry{
			{"console", consoleCommand},
			{"nodes", nodesCommand},
			{"node", nodeCommand},
			{"reservation", reservationCommand},
			{"shares", sharesCommand},
			{"quota", quotaCommand},
			{"forecast", forecastCommand},
			{"metrics", metricsCommand},
			{"events", eventsCommand},
		}},
		{"Billing:", []entry{
			{"usage", usageCommand},
			{"invoice", invoiceCommand},
		}},
		{"Budgets and users:", []entry{
			{"config", configCommand},
			{"apply", applyCommand},
			{"users", usersCommand},
			{"token", tokenCommand},
			{"login", loginCommand},
			{"logout", logoutCommand},
			{"whoami", whoamiCommand},
		}},
		{"Email, Stripe and webhooks:", []entry{
			{"destination", destinationCommand},
			{"deliveries", deliveriesCommand},
		}},
		{"Running Ebb:", append(serverCommands(), entry{"slurm", slurmCommand}, entry{"version", versionCommand})},
	}
}

// rootFor builds only the command that the arguments name, because building all of them takes a millisecond.
func rootFor(args []string) *cobra.Command {
	for _, g := range groups() {
		for _, e := range g.entries {
			if len(args) > 0 && args[0] == e.name {
				root := emptyRoot()
				root.AddCommand(e.build())
				return root
			}
		}
	}
	return newRoot()
}

func newRoot() *cobra.Command {
	root := emptyRoot()
	for _, g := range groups() {
		root.AddGroup(&cobra.Group{ID: g.title, Title: g.title})
		for _, e := range g.entries {
			command := e.build()
			command.GroupID = g.title
			root.AddCommand(command)
		}
	}
	return root
}

func emptyRoot() *cobra.Command {
	cobra.EnableCommandSorting = false
	return &cobra.Command{
		Use:   "ebb",
		Short: "Ebb schedules a shared GPU cluster",
		Long: `Ebb schedules a shared GPU cluster. Teams get their GPUs when they need them, and idle GPUs are lent to
spot jobs. Every job has a class. The default class, budgeted, is scheduled by each team's fair share.
The class hp (high priority) is for urgent work, which other classes cannot evict. A spot job borrows
idle GPUs for a guaranteed time. An unallocated job uses idle GPUs with no guarantee. Jobs of the
classes hp and budgeted are called owner jobs.

Start a cluster with 'ebb up'. Other commands on the same machine find it automatically. To use a remote
cluster, run 'ebb login SERVER', or set EBB_SERVER and EBB_TOKEN.`,
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       release.Description(),
	}
}
