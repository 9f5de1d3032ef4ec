// Package cli implements the ebb command line. Results go to standard output, and everything else to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	_ "github.com/ebb-scheduler/ebb/services/ebb/internal/heap" // for the sake of short commands

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebb-scheduler/ebb/services/agent/allocation"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/release"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/slurm"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/present/redact"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

// Exit codes, besides a job's own from ebb wait.
const (
	exitFailure     = 1
	exitBadInput    = 2
	exitInterrupted = 130
)

// An exitCode ends the program with nothing more said.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

// Main runs a command and returns its exit code.
func Main(args []string) int {
	// Ebb's own child processes look after their signals themselves.
	if len(args) > 0 && args[0] == allocation.NodeCommand {
		return slurm.RunNode(args[1:])
	}
	if run := serverChild(args); run != nil {
		return report(run())
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C does not wait

	root, parsed := rootFor(args), false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := errors.Join(command.ValidateRequiredFlags(), checkFlagGroups(command))
		parsed = err == nil
		return err
	}
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err != nil && !parsed:
		return report(refusal.Invalid.Errorf("%v\nSee '%s --help'.", err, command.CommandPath()))
	case err != nil && ctx.Err() != nil:
		return exitInterrupted
	}
	return report(err)
}

func report(err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	fmt.Fprintln(os.Stderr, "ebb:", show.Lines(redact.Tokens(codec.ErrorText(err))))
	_, refused := errors.AsType[*refusal.Error](err)
	if code := status.Code(err); refused || code == codes.InvalidArgument || code == codes.FailedPrecondition ||
		code == codes.NotFound {
		return exitBadInput
	}
	return exitFailure
}

// rootFor builds only ebb submit when that is the command, because scripts run it thousands of times in a row.
func rootFor(args []string) *cobra.Command {
	if len(args) == 0 || args[0] != "submit" {
		return newRoot()
	}
	root := emptyRoot()
	root.AddCommand(submitCommand())
	return root
}

func emptyRoot() *cobra.Command {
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

func newRoot() *cobra.Command {
	root := emptyRoot()
	cobra.EnableCommandSorting = false
	addGroup(root, "Jobs:", submitCommand(), runCommand(), attachCommand(), execCommand(), jobsCommand(), jobCommand(),
		whyCommand(), logsCommand(), waitCommand(), cancelCommand(), holdCommand(), releaseCommand(), updateCommand(),
		requeueCommand(), workspaceCommand(), portForwardCommand(), notifyCommand(), reportCommand())
	addGroup(root, "The cluster:", consoleCommand(), nodesCommand(), nodeCommand(), reservationCommand(), sharesCommand(),
		quotaCommand(), forecastCommand(), metricsCommand(), eventsCommand())
	addGroup(root, "Billing:", usageCommand(), invoiceCommand())
	addGroup(root, "Budgets and users:", configCommand(), applyCommand(), usersCommand(), tokenCommand(),
		loginCommand(), logoutCommand(), whoamiCommand())
	addGroup(root, "Email, Stripe and webhooks:", destinationCommand(), deliveriesCommand())
	addGroup(root, "Running Ebb:", append(serverCommands(), slurmCommand(), versionCommand())...)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}

// parent makes a command that has only subcommands.
func parent(name, short string, commands ...*cobra.Command) *cobra.Command {
	choices := codec.Each(commands, (*cobra.Command).Name)
	if last := len(choices) - 1; last > 0 {
		choices = []string{strings.Join(choices[:last], ", "), choices[last]}
	}
	command := &cobra.Command{
		Use: name, Short: short, Run: func(*cobra.Command, []string) {},
		Args: takes(1, 0, strings.Join(choices, " or ")), // no number is right: cobra comes here only without a subcommand
	}
	command.AddCommand(commands...)
	return command
}
