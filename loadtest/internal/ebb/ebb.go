// Package ebb runs the ebb binary in isolation from any cluster or login that the user already has.
package ebb

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ebb-scheduler/ebb/loadtest/internal/client"
	"github.com/ebb-scheduler/ebb/loadtest/internal/process"
	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// StartWithin leaves time for a first run to fetch the ClickHouse engine.
const StartWithin = 5 * time.Minute

// An Installation is the binary, and a directory for all that it keeps.
type Installation struct {
	// Both are absolute.
	Binary, Dir string
}

func (i Installation) env() []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "EBB_") })
	return append(env, "XDG_DATA_HOME="+i.Dir, "XDG_CONFIG_HOME="+i.Dir)
}

// Server returns a process of the binary, which has yet to be started.
func (i Installation) Server(name string, args ...string) *process.Process {
	return &process.Process{Name: name, Dir: i.Dir, Args: append([]string{i.Binary}, args...), Env: i.env()}
}

// Run runs a client's command against a target, and returns what it printed.
func (i Installation) Run(ctx context.Context, target client.Target, args ...string) (string, error) {
	command := exec.CommandContext(ctx, i.Binary, args...)
	command.Dir, command.Env = i.Dir, append(i.env(), "EBB_SERVER="+strings.Join(target.Servers, ","),
		"EBB_TOKEN="+target.Token)
	return process.Output(command)
}

// An Up is a running ebb up, and its admin.
type Up struct {
	Installation
	Admin *client.Client

	server *process.Process
}

// Up runs ebb up on loopback, and returns once all of it works, the ledger included.
func (i Installation) Up(ctx context.Context, flags ...string) (*Up, error) {
	port, data := process.FreePort(), filepath.Join(i.Dir, "data")
	u := &Up{
		Installation: i,
		server: i.Server("up",
			append([]string{"up", "--data-dir", data, "--listen", port.Address()}, flags...)...),
	}
	if err := u.server.Start(); err != nil {
		return nil, err
	}
	var err error
	if u.Admin, err = Connect(ctx, filepath.Join(data, "admin.token"), []process.Port{port}, u.server); err != nil {
		u.server.Stop()
		return nil, err
	}
	return u, nil
}

// Memory returns the resident bytes of ebb up, without its ClickHouse engine, which is another process.
func (u *Up) Memory() (int64, error) { return u.server.Memory() }

// Stop ends it cleanly.
func (u *Up) Stop() {
	u.Admin.Close()
	u.server.Stop()
}

// Connect returns the admin's client, once each of the gateways is ready and the ledger answers.
func Connect(
	ctx context.Context, tokenFile string, gateways []process.Port, needed ...*process.Process,
) (*client.Client, error) {
	var target client.Target
	for _, port := range gateways {
		ready := func(ctx context.Context) error {
			_, err := Get(ctx, port.URL()+"/readyz")
			return err
		}
		if err := process.Await(ctx, StartWithin, ready, needed...); err != nil {
			return nil, fmt.Errorf("wait for a gateway: %w", err)
		}
		target.Servers = append(target.Servers, port.URL())
	}
	token, err := os.ReadFile(tokenFile)
	if err != nil {
		return nil, err
	}
	target.Token = strings.TrimSpace(string(token))
	admin, err := client.New(target)
	if err != nil {
		return nil, err
	}
	ledgerAnswers := func(ctx context.Context) error {
		_, err := admin.API().GetUsage(ctx, &ebbv1.GetUsageRequest{})
		return err
	}
	if err := process.Await(ctx, StartWithin, ledgerAnswers, needed...); err != nil {
		admin.Close()
		return nil, fmt.Errorf("wait for the ledger: %w", err)
	}
	return admin, nil
}

// Get returns the short answer of a health check, or an error unless its status is 200.
func Get(ctx context.Context, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	answer := strings.TrimSpace(string(body))
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answers %s: %s", url, response.Status, answer)
	}
	return answer, err
}
