// Package client finds a gateway and connects to it.
package client

import (
	"cmp"
	"os"
	"strings"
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
}

// Resolve fills in what the flags left out: from the environment, then from a login, and then from
// a local ebb up. A token that is found, not given, is never offered to any server but its own.
func (t Target) Resolve() (_ Target, err error) {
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
