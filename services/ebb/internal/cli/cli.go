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
