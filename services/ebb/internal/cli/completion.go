package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

const (
	// A shell is frozen while it waits for completions.
	completionTimeout = 2 * time.Second
	completedJobs     = 50
)

// A source lists what a word may be. It has nothing to offer if the cluster does not answer.
type source func(context.Context, ebbv1.EbbServiceClient) []cobra.Completion

// addCompletions goes by the names of a command's flags, and of the argument in its usage line.
func addCompletions(command *cobra.Command, target *client.Target) {
	for flag, from := range map[string]source{
		"job": jobIDs, "node": nodeNames, "budget": budgetPaths, "gpu-model": gpuModels, "pool": gpuModels,
		"after": jobIDs, "after-any": jobIDs, "after-failure": jobIDs, "after-start": jobIDs,
	} {
		completeFlag(command, flag, from.completer(target))
	}
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if c, ok := flag.Value.(choice); ok {
			completeFlag(command, flag.Name, c.complete)
		}
	})
	name, argument, _ := strings.Cut(command.Use, " ")
	switch {
	case name == "node" || name == "drain" || (name == "resume" && argument != ""):
		command.ValidArgsFunction = source(nodeNames).completer(target)
	case strings.HasPrefix(argument, "ID...") && name != "revoke":
		command.ValidArgsFunction = source(jobIDs).completer(target)
	case strings.HasPrefix(argument, "ID") && name != "revoke":
		command.ValidArgsFunction = firstArgument(source(jobIDs).completer(target))
	case argument == "":
		command.ValidArgsFunction = cobra.NoFileCompletions
	}
}

func completeFlag(command *cobra.Command, name string, complete cobra.CompletionFunc) {
	_ = command.RegisterFlagCompletionFunc(name, complete) // it fails if the command has no such flag
}

func firstArgument(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return cobra.NoFileCompletions(command, args, typed)
		}
		return complete(command, args, typed)
	}
}

func (c choice) complete(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var chosen string
	if c.several {
		chosen = typed[:strings.LastIndex(typed, ",")+1]
	}
	return codec.Each(c.words, func(word string) cobra.Completion { return chosen + word }),
		cobra.ShellCompDirectiveNoFileComp
}

func (from source) completer(target *client.Target) cobra.CompletionFunc {
	const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	return func(command *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		resolved, err := target.Resolve()
		if err != nil {
			return nil, directive
		}
		conn, err := resolved.Dial()
		if err != nil {
			return nil, directive
		}
		defer conn.Close()
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		return slices.DeleteFunc(from(ctx, ebbv1.NewEbbServiceClient(conn)), unsafeWord), directive
	}
}

// unsafeWord reports whether a shell could make more of a completion than text. Bash expands them.
func unsafeWord(c cobra.Completion) bool {
	word, _, _ := strings.Cut(c, "\t")
	return word == "" || show.Inert(word) != word
}

func jobIDs(ctx context.Context, api ebbv1.EbbServiceClient) []cobra.Completion {
	page, _ := api.ListJobs(ctx, &ebbv1.ListJobsRequest{PageSize: completedJobs})
	return codec.Each(page.GetJobs(), func(job *ebbv1.Job) cobra.Completion {
		return cobra.CompletionWithDesc(job.GetId(), show.Hint(job))
	})
}

func nodes(ctx context.Context, api ebbv1.EbbServiceClient) (all []*ebbv1.Node) {
	for page, more := (&ebbv1.ListNodesResponse{}), true; more; more = page.GetNextPageToken() != "" {
		page, _ = api.ListNodes(ctx, &ebbv1.ListNodesRequest{PageSize: 1000, PageToken: page.GetNextPageToken()})
		all = append(all, page.GetNodes()...)
	}
	return all
}

func nodeNames(ctx context.Context, api ebbv1.EbbServiceClient) []cobra.Completion {
	return codec.Each(nodes(ctx, api), (*ebbv1.Node).GetName)
}

func gpuModels(ctx context.Context, api ebbv1.EbbServiceClient) []cobra.Completion {
	return distinct(codec.Each(nodes(ctx, api), (*ebbv1.Node).GetGpuModel))
}

func budgetPaths(ctx context.Context, api ebbv1.EbbServiceClient) []cobra.Completion {
	shares, _ := api.GetShares(ctx, &ebbv1.GetSharesRequest{})
	return distinct(codec.Each(shares.GetRows(), (*ebbv1.ShareRow).GetBudget))
}

func distinct(words []string) []string {
	slices.Sort(words)
	return slices.Compact(words)
}
