package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
)

func consoleCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "console",
		Short: "Print a link that signs a browser in to the web console",
		Long: `Print a link that signs a browser in to the web console, with the same permissions as your token. The
link works once, and does not contain the token. If there are several gateways, the command prints a
link for each, and you can use any of them.`,
		Example: "  ebb console\n  ebb console --server https://head:7433",
		Args:    noArguments,
	}
	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		link, err := r.CreateConsoleLink(ctx, &ebbv1.CreateConsoleLinkRequest{})
		if err != nil {
			return err
		}
		return r.print(link, func(w io.Writer) error {
			left := max(0, time.Until(link.GetExpireTime().AsTime()).Round(time.Minute))
			fmt.Fprintf(os.Stderr, "Open this link within %s. It works once, and anyone who has it can use it.\n",
				unit.FormatDuration(left))
			for server := range strings.SplitSeq(r.target.Server, ",") {
				if _, err := fmt.Fprintln(w, strings.TrimSuffix(strings.TrimSpace(server), "/")+link.GetPath()); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
