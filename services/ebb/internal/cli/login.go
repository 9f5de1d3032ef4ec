package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

var atMostOneServer = takes(0, 1, "at most a server's URL")

func loginCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "login [SERVER]",
		Short: "Log in to a cluster, with single sign-on or a token",
		Long: `Log in to a cluster. Later commands use this cluster unless you name another.

If the cluster has single sign-on, the command prints an address to open in a browser on any machine.
Otherwise it asks for an API token. In both cases, you can pass a token on standard input instead.`,
		Example: "  ebb login https://head:7433\n  ebb login https://head:7433 --role billing\n  ebb login https://head:7433 < ada.token",
		Args:    atMostOneServer,
	}
	var signOn bool
	var role ebbv1.Role
	command.Flags().BoolVar(&signOn, "sso", false,
		"use single sign-on (default if the cluster offers it and you are at a terminal)")
	command.Flags().Var(choice{Value: value(&role, "ROLE", "", parseUserRole), words: userRoles}, "role",
		"which of your roles to sign on with (default the first of admin, manager, member, billing and auditor)")
	command.PreRunE = func(command *cobra.Command, args []string) error {
		flags := command.Flags()
		if len(args) == 1 {
			if flags.Changed("server") {
				return refusal.Invalid.Errorf(
					"the server is given both as an argument and with --server; give only one of them")
			}
			if err := flags.Set("server", args[0]); err != nil {
				return err
			}
		}
		if flags.Changed("token") || flags.Changed("token-file") {
			return nil
		}
		token, err := obtainToken(command.Context(), flags, signOn, role)
		if err != nil {
			return err
		}
		return flags.Set("token", token)
	}
	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		identity, err := r.GetIdentity(ctx, &ebbv1.GetIdentityRequest{})
		switch {
		case err != nil:
			return err
		case identity.GetToken().GetUser() == "":
			return refusal.Invalid.Errorf("that is a node's token; give it to ebb agent with --token-file")
		}
		if err := r.target.LogIn(); err != nil {
			return err
		}
		for _, name := range []string{"EBB_SERVER", "EBB_TOKEN", "EBB_TOKEN_FILE"} {
			if value := os.Getenv(name); value != "" && value != r.target.Server {
				fmt.Fprintf(os.Stderr, "ebb: warning: %s is set, and overrides this login\n", name)
			}
		}
		return r.printIdentity(identity)
	})
}

// obtainToken tries single sign-on if that was asked for, or if a person is at the terminal.
func obtainToken(ctx context.Context, flags *pflag.FlagSet, signOn bool, role ebbv1.Role) (string, error) {
	required := signOn || role != 0
	if required || (!flags.Changed("sso") && term.IsTerminal(int(os.Stdin.Fd()))) {
		token, err := signOnWithDevice(ctx, targetOf(flags), role)
		if required || status.Code(err) != codes.FailedPrecondition {
			return token, err
		}
	}
	return askForToken(ctx)
}

// targetOf returns the server that the flags name. Signing on needs no token, so it has a placeholder.
func targetOf(flags *pflag.FlagSet) client.Target {
	text := func(name string) string { return flags.Lookup(name).Value.String() }
	return client.Target{Server: text("server"), CA: text("ca-file"), Insecure: text("insecure") == "true", Token: "none"}
}

// signOnWithDevice waits while the user approves the login in a browser, and returns their token.
func signOnWithDevice(ctx context.Context, target client.Target, role ebbv1.Role) (token string, _ error) {
	const slowDown = 5 * time.Second // as RFC 8628 asks
	err := target.Connect(func(conn *grpc.ClientConn, _ client.Target) error {
		api := ebbv1.NewSignOnServiceClient(conn)
		begun, err := api.StartLogin(ctx, &ebbv1.StartLoginRequest{})
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "To log in, open this address in a browser on any machine:\n\n  %s\n\nYour code is %s. Waiting...\n",
			show.Text(begun.GetUrl()), show.Text(begun.GetUserCode()))
		for interval := begun.GetInterval().AsDuration(); token == "" && err == nil; {
			client.Sleep(ctx, interval)
			var answer *ebbv1.FinishLoginResponse
			answer, err = api.FinishLogin(ctx, &ebbv1.FinishLoginRequest{Login: begun.GetLogin(), Role: role})
			token = answer.GetToken().GetSecret()
			if answer.GetSlowDown() {
				interval += slowDown
			}
		}
		return err
	})
	return token, err
}

// askForToken gives up on Ctrl-C, and leaves the terminal as it found it.
func askForToken(ctx context.Context) (token string, err error) {
	read := func() (string, error) { return client.ReadToken(os.Stdin) }
	fd := int(os.Stdin.Fd())
	if before, notTerminal := term.GetState(fd); notTerminal == nil {
		fmt.Fprint(os.Stderr, "Token: ")
		defer fmt.Fprintln(os.Stderr)
		defer term.Restore(fd, before) //nolint:errcheck // there is nothing else to try
		read = func() (string, error) {
			typed, err := term.ReadPassword(fd)
			if err != nil {
				return "", err
			}
			return client.ReadToken(bytes.NewReader(typed))
		}
	}
	type answer struct {
		token string
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		token, err := read()
		answered <- answer{token, err}
	}()
	select {
	case a := <-answered:
		return a.token, a.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "logout [SERVER]",
		Short:   "Remove the token that ebb login saved",
		Example: "  ebb logout https://head:7433",
		Args:    atMostOneServer,
		RunE: func(_ *cobra.Command, args []string) error {
			server, err := client.LogOut(append(args, "")[0])
			if err == nil {
				fmt.Fprintf(os.Stderr, "Logged out of %s. The token stays valid until it expires or is revoked.\n",
					server)
			}
			return err
		},
	}
}

func whoamiCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "whoami",
		Short:   "Show which cluster you are using, and as which user",
		Example: "  ebb whoami -o json",
		Args:    noArguments,
	}
	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		identity, err := r.GetIdentity(ctx, &ebbv1.GetIdentityRequest{})
		if err != nil {
			return err
		}
		return r.printIdentity(identity)
	})
}

func (r *remote) printIdentity(identity *ebbv1.Identity) error {
	return r.print(identity, func(w io.Writer) error { return show.Identity(w, identity, r.target.Server, time.Now()) })
}

func usersCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "users",
		Short:   "List users, with their Unix users, budgets and roles",
		Example: "  ebb users",
		Args:    noArguments,
	}
	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		all := &ebbv1.ListUsersResponse{}
		for more := true; more; more = all.GetNextPageToken() != "" {
			page, err := r.ListUsers(ctx, &ebbv1.ListUsersRequest{
				PageSize: math.MaxInt32, PageToken: all.GetNextPageToken(),
			})
			if err != nil {
				return err
			}
			all.Users, all.NextPageToken = append(all.Users, page.GetUsers()...), page.GetNextPageToken()
		}
		return r.print(all, func(w io.Writer) error { return show.Users(w, all.GetUsers()) })
	})
}
