//go:build !client

package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent"
	"github.com/ebb-scheduler/ebb/services/ebb/internal/client"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/present/redact"
	"github.com/ebb-scheduler/ebb/services/internal/present/show"
)

const (
	gatewayPatience = 15 * time.Second
	// Ebb does not rely on a node's clock, but TLS, logs and jobs do.
	noticeableSkew = 2 * time.Second
	harmfulSkew    = 30 * time.Second
)

func agentCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Test whether this machine is ready to be a node",
		Long: `Test the GPU driver, the devices, cgroups, users, disks, the container engine, the clock and the
connection to the gateway, and print how to fix each problem. Use the same flags and the same user as
for ebb agent.

The check does not add the node to the cluster, and it is safe to run while an agent is running. The
exit code is 1 if a check fails.`,
		Example: "  ebb agent check --server https://head:7433 --token-file /etc/ebb/node.token",
		Args:    noArguments,
	}
	flags := addAgentFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		o, err := flags.options()
		if err != nil {
			return err
		}
		findings := append(agent.Check(command.Context(), o), checkGateway(command.Context(), flags.target, agent.NameOf(o))...)
		failed := 0
		for _, f := range findings {
			fmt.Printf("%-8s %-11s %s\n", f.Verdict, f.Topic, show.Text(redact.Tokens(f.Text)))
			if f.Verdict == agent.Failed {
				failed++
			}
		}
		if failed > 0 {
			return fmt.Errorf("%d of %d checks failed", failed, len(findings))
		}
		return nil
	}
	return command
}

// checkGateway tests the path to the gateway and the node's token, and then the clock against the gateway's.
func checkGateway(ctx context.Context, given client.Target, node work.NodeName) []agent.Finding {
	var (
		identity *ebbv1.Identity
		server   string
		skew     time.Duration
	)
	err := checkAgentToken(given)
	if err == nil {
		err = given.Use(func(api ebbv1.EbbServiceClient, resolved client.Target) (err error) {
			server = resolved.Server
			identity, skew, err = askIdentity(ctx, api)
			return explainGateway(err, server)
		})
	}
	if err != nil {
		return []agent.Finding{
			{Topic: "gateway", Verdict: agent.Failed, Text: codec.ErrorText(err)},
			{Topic: "clock", Verdict: agent.Warned, Text: "not checked, because this check needs a connection " +
				"to the gateway"},
		}
	}
	return []agent.Finding{
		agent.FindingOf("gateway", checkNodeToken(identity.GetToken(), node),
			fmt.Sprintf("%s accepts the token of node %s", server, node)),
		checkClock(skew),
	}
}

// askIdentity also returns how far this machine's clock is ahead of the gateway's, as far as that is certain.
func askIdentity(ctx context.Context, api ebbv1.EbbServiceClient) (*ebbv1.Identity, time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, gatewayPatience)
	defer cancel()
	asked := time.Now()
	identity, err := api.GetIdentity(ctx, &ebbv1.GetIdentityRequest{})
	if identity.GetServerTime() == nil {
		return identity, 0, err
	}
	theirs := identity.GetServerTime().AsTime()
	return identity, max(0, asked.Sub(theirs)) + min(0, time.Since(theirs)), err
}

func explainGateway(err error, server string) error {
	switch {
	case client.Unreachable(err), status.Code(err) == codes.DeadlineExceeded:
		return fmt.Errorf("%s does not answer; check --server, that the gateway listens on more than loopback, and any "+
			"firewall. The connection says: %s", server, strings.ReplaceAll(codec.ErrorText(err), "Error while dialing: ", ""))
	case status.Code(err) == codes.Unauthenticated:
		return fmt.Errorf("%s; make another with ebb token create --node NAME", codec.ErrorText(err))
	}
	return err
}

func checkNodeToken(token *ebbv1.Token, node work.NodeName) error {
	switch work.NodeName(token.GetNode()) {
	case node:
		return nil
	case "":
		return fmt.Errorf(
			"the token belongs to the user %s, not to a node; create a node token with ebb token create --node %s",
			token.GetUser(), node)
	}
	return fmt.Errorf("the token is for the node %s, but this node is %s; give --name %[1]s, or make a token for it",
		token.GetNode(), node)
}

func checkClock(ahead time.Duration) agent.Finding {
	if ahead.Abs() < noticeableSkew {
		return agent.Finding{Topic: "clock", Verdict: agent.Passed, Text: "it agrees with the gateway's"}
	}
	verdict, side := agent.Warned, "ahead of"
	if ahead.Abs() >= harmfulSkew {
		verdict = agent.Failed
	}
	if ahead < 0 {
		side = "behind"
	}
	return agent.Finding{Topic: "clock", Verdict: verdict, Text: fmt.Sprintf(
		"it is %s %s the gateway's; turn on NTP on both machines, as with timedatectl set-ntp true",
		unit.FormatDuration(ahead.Abs().Round(time.Second)), side)}
}
