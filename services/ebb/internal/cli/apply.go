package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/show"
	"github.com/ebb-scheduler/ebb/services/internal/config"
	"github.com/ebb-scheduler/ebb/services/internal/refusal"
)

func applyCommand() *cobra.Command {
	command := &cobra.Command{Use: "apply -f cluster.yaml", Short: "Replace the cluster's config, whole or not at all", Args: noArguments}
	request, path := &ebbv1.ApplyConfigRequest{}, ""
	command.Flags().StringVarP(&path, "file", "f", "", "the `FILE` to apply, or - for standard input")
	command.Flags().BoolVar(&request.DryRun, "dry-run", false, "print what would change, and change nothing")
	command.Flags().StringVar(&request.Reason, "reason", "", "a `TEXT` for the log that says why")
	cobra.CheckErr(command.MarkFlagRequired("file"))
	// A bad file is reported whether or not a cluster can be found.
	command.PreRunE = func(*cobra.Command, []string) error {
		document, _, err := readConfig(path)
		request.Document = string(document)
		return err
	}

	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		applied, err := r.ApplyConfig(ctx, request)
		if err != nil {
			return err
		}
		return r.print(applied, func(w io.Writer) error {
			for _, change := range applied.GetChanges() {
				fmt.Fprintln(w, show.Text(change))
			}
			outcome := "Revision %d is now in force.\n"
			if len(applied.GetChanges()) == 0 {
				outcome = "Nothing differs from revision %d.\n"
			} else if request.GetDryRun() {
				outcome = "That was a dry run: revision %d is still in force.\n"
			}
			_, err := fmt.Fprintf(w, outcome, applied.GetRevision())
			return err
		})
	})
}

// readConfig reads and checks a cluster.yaml. Each line of its error begins with the file's name.
func readConfig(path string) ([]byte, config.Config, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, config.Config{}, refusal.Invalid.Errorf("%v", err)
		}
		defer file.Close()
	}
	document, err := io.ReadAll(io.LimitReader(file, config.MaxDocument+1))
	if err != nil {
		return nil, config.Config{}, refusal.Invalid.Errorf("%v", err)
	}
	if len(document) <= config.MaxDocument && !utf8.Valid(document) {
		return nil, config.Config{}, refusal.Invalid.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	parsed, err := config.Parse(document)
	if err != nil {
		return nil, config.Config{}, refusal.Invalid.Errorf("%s: %s", path, strings.ReplaceAll(err.Error(), "\n", "\n     "+path+": "))
	}
	return document, parsed, nil
}
