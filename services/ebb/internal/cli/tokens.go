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
	"google.golang.org/protobuf/types/known/durationpb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/event"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

func tokenCommand() *cobra.Command {
	return parent("token", "Create, list and revoke API tokens for users, nodes and bridges",
		createTokenCommand(), listTokensCommand(), revokeTokenCommand())
}

func createTokenCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "create [--user NAME | --node NAME | --bridge NAME]",
		Short: "Print a new token for yourself, another user, a node or a Kubernetes bridge",
		Long: `Create an API token, and print it. Only an admin can create a token for someone else.

A token that you create for yourself depends on the token that you are using now. The new token has no
more permissions, expires no later, and is revoked when the current token is revoked.`,
		Example: "  ebb token create --expires 7d > ci.token\n  ebb token create --user ada --expires 30d > ada.token\n  ebb token create --node n17 > n17.token",
		Args:    noArguments,
	}
	request, flags := &ebbv1.CreateTokenRequest{}, command.Flags()
	flags.Var(value(&request.User, "NAME", "", config.ParseUser), "user",
		"the user that the token is for, named as in the budgets (default you)")
	flags.StringVar(&request.Node, "node", "", "the `NAME` of the node that the token is for")
	flags.StringVar(&request.Bridge, "bridge", "",
		"the `NAME` of the Kubernetes cluster whose bridge (ebb kube) the token is for")
	flags.Var(choice{Value: value(&request.Role, "ROLE", "", parseUserRole), words: userRoles}, "role",
		"the role of a user's token: "+anyUserRole+" (default member)")
	flags.Var(value(&request.Lifetime, "DURATION", "", parseLifetime), "expires",
		"how long the token is valid, or never (default 90d for a user, otherwise never)")
	command.MarkFlagsMutuallyExclusive("node", "user")
	command.MarkFlagsMutuallyExclusive("node", "role")
	for _, other := range []string{"user", "node", "role"} {
		command.MarkFlagsMutuallyExclusive("bridge", other)
	}

	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		request.NeverExpires = flags.Changed("expires") && request.GetLifetime() == nil
		if request.GetNode()+request.GetBridge() == "" && (flags.Changed("node") || flags.Changed("bridge")) {
			return refusal.Invalid.Errorf("the name is empty, expected the name of a node or a bridge")
		}
		token, err := r.CreateToken(ctx, request)
		if err != nil {
			return err
		}
		taker := "ebb login"
		if token.GetNode() != "" {
			taker = "ebb agent --token-file"
		} else if token.GetBridge() != "" {
			taker = "ebb kube --token-file"
		}
		expiry := "It never expires."
		if token.GetExpireTime() != nil {
			expiry = "It expires at " + show.Expiry(token) + "."
		}
		return r.print(token, func(w io.Writer) error {
			fmt.Fprintf(os.Stderr, "Created token %s for %s, with the role %s. %s\n",
				token.GetId(), show.Holder(token), show.Word(token.GetRole()), expiry)
			fmt.Fprintf(os.Stderr, "Use it with %s. Store it safely, because Ebb cannot show it again.\n", taker)
			_, err := fmt.Fprintln(w, token.GetSecret())
			return err
		})
	})
}

var (
	userRoles   = []string{"member", "manager", "billing", "auditor", "admin"}
	anyUserRole = strings.Join(userRoles[:len(userRoles)-1], ", ") + " or " + userRoles[len(userRoles)-1]
)

func parseUserRole(text string) (ebbv1.Role, error) {
	role := ebbv1.Role(ebbv1.Role_value["ROLE_"+strings.ToUpper(text)])
	if role == ebbv1.Role_ROLE_UNSPECIFIED || event.Role(role).OfMachine() {
		return 0, errors.New("expected " + anyUserRole + "; a node's token takes --node")
	}
	return role, nil
}

// parseLifetime returns nil for never.
func parseLifetime(text string) (*durationpb.Duration, error) {
	if text == "never" {
		return nil, nil
	}
	lifetime, err := parsePositiveDuration(text)
	if err != nil {
		return nil, errors.New("expected a duration such as 12h or 30d, above zero and up to 3650d, or never")
	}
	return durationpb.New(lifetime), nil
}

func listTokensCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List your valid tokens; an admin or an auditor sees everyone's",
		Example: "  ebb token list",
		Args:    noArguments,
	}
	return onCluster(command, func(ctx context.Context, r *remote, _ []string) error {
		all := &ebbv1.ListTokensResponse{}
		for more := true; more; more = all.GetNextPageToken() != "" {
			page, err := r.ListTokens(ctx, &ebbv1.ListTokensRequest{
				PageSize: math.MaxInt32, PageToken: all.GetNextPageToken(),
			})
			if err != nil {
				return err
			}
			all.Tokens, all.NextPageToken = append(all.Tokens, page.GetTokens()...), page.GetNextPageToken()
		}
		return r.print(all, func(w io.Writer) error { return show.Tokens(w, all.GetTokens()) })
	})
}

func revokeTokenCommand() *cobra.Command {
	all := &ebbv1.RevokeTokensRequest{}
	command := &cobra.Command{
		Use:     "revoke ID... | --user NAME | --node NAME | --bridge NAME",
		Short:   "Revoke tokens; their users' jobs keep running",
		Example: "  ebb token revoke --node n017",
		Args: func(_ *cobra.Command, ids []string) error {
			if (len(ids) == 0) == (all.GetUser()+all.GetNode()+all.GetBridge() == "") {
				return refusal.Invalid.Errorf(
					"revoke takes the ids of tokens, as ebb token list shows them, or else --user, --node or --bridge")
			}
			return nil
		},
	}
	command.Flags().StringVar(&all.User, "user", "", "revoke every token of the user with this `NAME`")
	command.Flags().StringVar(&all.Node, "node", "", "revoke every token of the node with this `NAME`")
	command.Flags().StringVar(&all.Bridge, "bridge", "", "revoke every token of the bridge with this `NAME`")
	command.MarkFlagsMutuallyExclusive("user", "node", "bridge")
	line := func(token *ebbv1.Token) string {
		if token.GetRevokeTime() == nil {
			return fmt.Sprintf("token %s of %s had expired", token.GetId(), show.Holder(token))
		}
		return fmt.Sprintf("token %s of %s is revoked", token.GetId(), show.Holder(token))
	}
	return onCluster(command, func(ctx context.Context, r *remote, ids []string) error {
		if len(ids) > 0 {
			return forEach(ctx, r, ids, line, func(id string) (*ebbv1.Token, error) {
				return r.RevokeToken(ctx, &ebbv1.RevokeTokenRequest{Id: id})
			})
		}
		revoked, err := r.RevokeTokens(ctx, all)
		if err != nil {
			return err
		}
		return r.print(revoked, func(w io.Writer) error {
			_, err := fmt.Fprintln(w, strings.Join(codec.Each(revoked.GetTokens(), line), "\n"))
			return err
		})
	})
}
