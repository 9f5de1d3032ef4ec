//go:build !client

package cli

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/storage/backup"
)

// onClusterOrExport makes a command that talks to a cluster, or with --file reads an export, which
// is otherwise nil. With an export, the remote only prints.
func onClusterOrExport(
	command *cobra.Command, run func(ctx context.Context, r *remote, export *os.File, args []string) error,
) *cobra.Command {
	var path string
	command.Flags().StringVar(&path, "file", "", "read an export or a backup `FILE` instead of connecting to a cluster")
	live := onCluster(command, func(ctx context.Context, r *remote, args []string) error {
		return run(ctx, r, nil, args)
	}).RunE
	command.MarkFlagsMutuallyExclusive("file", "server")
	command.RunE = func(command *cobra.Command, args []string) error {
		if !command.Flags().Changed("file") {
			return live(command, args)
		}
		file, err := openExport(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return run(command.Context(), &remote{format: format(command.Flag("format").Value.String())}, file, args)
	}
	return command
}

func openExport(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, refusal.Invalid.Errorf("%v", err)
	}
	return file, nil
}

// isPipe reports whether a file can be read only once. It then cannot be a backup.
func isPipe(file *os.File) bool {
	info, err := file.Stat()
	return err == nil && !info.Mode().IsRegular()
}

// logIn returns the log of an export or a backup, from its beginning.
func logIn(file *os.File) (io.Reader, error) {
	saved, err := backup.Open(file)
	if err != nil {
		return nil, err
	}
	return saved.Log()
}
