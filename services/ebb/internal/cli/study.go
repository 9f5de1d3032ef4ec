package cli

import "github.com/spf13/cobra"

func studyCommand() *cobra.Command {
	command := &cobra.Command{Use: "study", Short: "Compare policies in published experiments"}
	command.AddCommand(packingCommand())
	return command
}
