package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/spf13/cobra"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/show"
	"github.com/ebb-scheduler/ebb/services/internal/config"
)

func tokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Create, list and revoke users' tokens",
		Args:  takes(1, 0, "create, list or revoke"), // no number is right: cobra comes here only without a subcommand
		Run:   func(*cobra.Command, []string) {},
	}
	command.AddCommand(createTokenCommand(), listTokensCommand(), revokeTokenCommand())
	return command
}

func createTokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "create --user NAME",
		Short:   "Print a new token for a user",
		Example: "  ebb token create --user ada > ada.token",
		Args:    noArguments,
	}
	request := &ebbv1.CreateTokenRequest{}
	command.Flags().Var(value(&request.User, "NAME", "", config.ParseUser), "user", "whom it speaks for, as budgets list them")
	command.Flags().Var(value(&request.Role, "ROLE", "member", parseUserRole), "role", "member or admin")
	cobra.CheckErr(command.MarkFlagRequired("user"))

	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		token, err := r.CreateToken(ctx, request)
		if err != nil {
			return err
		}
		return r.print(token, func(w io.Writer) error {
			fmt.Fprintf(os.Stderr, "Token %s is for %s, as %s. They set EBB_TOKEN to this, which is shown only now:\n",
				token.GetId(), token.GetUser(), show.Word(token.GetRole()))
			_, err := fmt.Fprintln(w, token.GetSecret())
			return err
		})
	})
}

func parseUserRole(text string) (ebbv1.Role, error) {
	for _, role := range []ebbv1.Role{ebbv1.Role_ROLE_MEMBER, ebbv1.Role_ROLE_ADMIN} {
		if strings.EqualFold(text, show.Word(role)) {
			return role, nil
		}
	}
	return 0, errors.New("expected member or admin")
}

func listTokensCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the users' tokens that are in force", Args: noArguments}
	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		all := &ebbv1.ListTokensResponse{}
		for more := true; more; more = all.GetNextPageToken() != "" {
			page, err := r.ListTokens(ctx, &ebbv1.ListTokensRequest{PageSize: math.MaxInt32, PageToken: all.GetNextPageToken()})
			if err != nil {
				return err
			}
			all.Tokens, all.NextPageToken = append(all.Tokens, page.GetTokens()...), page.GetNextPageToken()
		}
		return r.print(all, func(w io.Writer) error { return show.Tokens(w, all.GetTokens()) })
	})
}

func revokeTokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "revoke ID...",
		Short: "Make tokens good for nothing; their users' jobs go on",
		Args:  takes(1, math.MaxInt, "the ids of one or more tokens, as ebb token list shows them"),
	}
	revoked := func(token *ebbv1.Token) string {
		return fmt.Sprintf("token %s of %s is revoked", token.GetId(), show.Text(token.GetUser()))
	}
	return onCluster(command, func(ctx context.Context, r *remote, ids []string) error {
		return forEach(ctx, r, ids, revoked, func(id string) (*ebbv1.Token, error) { return r.RevokeToken(ctx, &ebbv1.RevokeTokenRequest{Id: id}) })
	})
}
