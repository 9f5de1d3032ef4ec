// Package client finds a gateway and connects to it.
package client

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"

	"google.golang.org/grpc"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/agent/allocation"
)

// DefaultAddress is where ebb up listens unless it is told otherwise.
const DefaultAddress = "127.0.0.1:7433"

// A Target is a gateway's URL, or those of several with commas between, and the token to show it.
type Target struct {
	Server, Token string
	// TokenFile holds the token, if that is not given.
	TokenFile string
	// CA is a PEM file of the authorities to trust in place of the system's.
	CA string
	// Insecure lets the token travel in clear beyond loopback.
	Insecure bool
	// route replaces all but the token, unless it is nil.
	route *allocation.Gateway
}

// OfJob returns the target of a Slurm job's own commands: its agent's gateway, with the job's token.
func OfJob(job *allocation.Allocation) Target {
	return Target{Server: job.Gateway.Server, Token: job.Token, route: &job.Gateway}
}

// Resolve fills in what the flags left out: from the environment, then from a login, and then from
// a local ebb up. A token that is found, not given, is never offered to any server but its own.
func (t Target) Resolve() (_ Target, err error) {
	if t.route != nil {
		return t, nil
	}
	t.Server = cmp.Or(t.Server, os.Getenv("EBB_SERVER"))
	if t.Token, err = t.givenToken(); err != nil {
		return t, err
	}
	t, err = t.withLogin()
	if err != nil || (t.Server != "" && t.Token != "") {
		return t, err
	}
	local, found, err := findLocal()
	if err != nil {
		return t, err
	}
	t.Server = strings.TrimSuffix(cmp.Or(t.Server, local.Server, "http://"+DefaultAddress), "/")
	switch {
	case t.Token != "":
		return t, nil
	case found && local.isAt(t.Server):
		token, err := os.ReadFile(local.TokenFile)
		t.Token = strings.TrimSpace(string(token))
		return t, err
	}
	return t, errNoToken
}

// Use resolves the target, connects to it, and calls a function that talks to it.
func (t Target) Use(talk func(api ebbv1.EbbServiceClient, resolved Target) error) error {
	return t.Connect(func(conn *grpc.ClientConn, resolved Target) error {
		return talk(ebbv1.NewEbbServiceClient(conn), resolved)
	})
}

// Connect is Use for any of the gateway's services.
func (t Target) Connect(talk func(conn *grpc.ClientConn, resolved Target) error) error {
	t, err := t.Resolve()
	if err != nil {
		return err
	}
	var once sync.Once
	sayWhySlow := RateLimitRetry(func(reason string) {
		once.Do(func() { fmt.Fprintln(os.Stderr, "ebb: waiting, since", reason) })
	})
	conn, err := t.Dial(sayWhySlow.Options()...)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = talk(conn, t)
	if Unreachable(err) {
		return fmt.Errorf("nothing answers at %s: is ebb up running, or should EBB_SERVER name another?", t.Server)
	}
	return err
}
