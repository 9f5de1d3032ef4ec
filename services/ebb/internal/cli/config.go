package cli

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"unicode/utf8"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/input/textfile"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

func configCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "config",
		Short:   "Print the current cluster.yaml, or an earlier revision",
		Example: "  ebb config > cluster.yaml\n  $EDITOR cluster.yaml\n  ebb apply -f cluster.yaml --if-revision 7 --reason 'a new team'\n  ebb config --revision 6 | ebb apply -f -",
		Args:    noArguments,
	}
	request := &ebbv1.GetConfigRequest{}
	command.Flags().Var(value(&request.Revision, "N", "", whole[uint64](1, math.MaxInt64)), "revision",
		"print this revision, so that it can be applied again")
	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		document, err := r.GetConfig(ctx, request)
		if err != nil {
			return err
		}
		return r.print(document, func(w io.Writer) error {
			_, err := fmt.Fprintf(w, "# revision %d\n%s", document.GetRevision(), document.GetDocument())
			return err
		})
	})
}

func applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "apply -f cluster.yaml",
		Short:   "Replace the cluster's config with a file, in one atomic change",
		Example: "  ebb apply -f cluster.yaml --dry-run\n  ebb apply -f cluster.yaml --reason 'speech gets more of the H100s'",
		Args:    noArguments,
	}
	request, path := &ebbv1.ApplyConfigRequest{}, ""
	command.Flags().StringVarP(&path, "file", "f", "", "the `FILE` to apply, or - for standard input")
	command.Flags().BoolVar(&request.DryRun, "dry-run", false,
		"print what would change and its effect on shares, and change nothing")
	command.Flags().Var(value(&request.IfRevision, "N", "", whole[uint64](1, math.MaxInt64)), "if-revision",
		"apply the file only if this is still the current revision")
	command.Flags().BoolVar(&request.Prune, "prune", false, "allow the file to remove budgets, prices, all users or Slurm names")
	command.Flags().StringVar(&request.Reason, "reason", "", "a `TEXT` that explains the change, for the event log")
	cobra.CheckErr(command.MarkFlagRequired("file"))
	// A bad file is reported whether or not a cluster can be found.
	command.PreRunE = func(*cobra.Command, []string) error {
		document, err := readConfigText(path)
		if err != nil {
			return err
		}
		request.Document = string(document)
		return checkConfig(path, document)
	}

	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		applied, err := r.ApplyConfig(ctx, request)
		if err != nil {
			return err
		}
		return r.print(applied, func(w io.Writer) error {
			for _, warning := range applied.GetWarnings() {
				fmt.Fprintln(os.Stderr, "ebb: warning:", show.Text(warning))
			}
			return show.Applied(w, applied, request.GetDryRun())
		})
	})
}

// readConfigText reads a cluster.yaml without checking its content.
func readConfigText(path string) ([]byte, error) {
	file, err := textfile.Open(path)
	if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	defer file.Close()
	text, err := textfile.Read(file, maxTextBytes)
	if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	if len(text) <= maxTextBytes && !utf8.ValidString(text) {
		return nil, refusal.Invalid.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	return []byte(text), nil
}
