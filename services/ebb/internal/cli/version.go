package cli

import (
	"fmt"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version and build information",
		Example: "  ebb version",
		Args:    noArguments,
		Run:     func(command *cobra.Command, _ []string) { fmt.Println("ebb version", command.Root().Version) },
	}
}
