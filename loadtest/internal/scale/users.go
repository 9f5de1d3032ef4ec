package scale

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ebb-scheduler/ebb/loadtest/internal/ebb"
	"github.com/ebb-scheduler/ebb/loadtest/internal/latency"
	"github.com/ebb-scheduler/ebb/loadtest/internal/program"
)

// pause is between one request of a user and the next.
const pause = 200 * time.Millisecond

// A user does one thing again and again.
type user struct {
	name string
	act  func(context.Context) error
}

func (c *cluster) users(ctx context.Context, clientBinary string, jobs int) ([]user, error) {
	session, err := c.signIn(ctx)
	if err != nil {
		return nil, fmt.Errorf("sign in to the console: %w", err)
	}
	run := func(ctx context.Context, args ...string) error {
		_, err := ebb.Installation{Binary: clientBinary, Dir: c.Dir}.Run(ctx, c.admin.Target, args...)
		return err
	}
	page := func(path string) user {
		return user{path, func(ctx context.Context) error {
			_, err := c.browse(ctx, http.MethodGet, path, session, nil)
			return err
		}}
	}
	command := program.Program{Share: program.WholeGPU, RunTime: runTime}.Command()
	return []user{
		{"ebb jobs", func(ctx context.Context) error { return run(ctx, "jobs") }},
		{"ebb why", func(ctx context.Context) error { return run(ctx, "why", strconv.Itoa(jobs-rand.IntN(jobs/2))) }},
		{"ebb submit", func(ctx context.Context) error {
			return run(ctx, append([]string{"submit", "--budget", teamName(rand.IntN(teams)), "--"}, command...)...)
		}},
		page("/console/"), page("/console/jobs"), page("/console/budgets"),
	}, nil
}

const sessionHeader = "Ebb-Session"

func (c *cluster) signIn(ctx context.Context) (session string, _ error) {
	header, err := c.browse(ctx, http.MethodPost, "/console/sign-in", "", url.Values{"token": {c.admin.Target.Token}})
	return header.Get(sessionHeader), err
}

func (c *cluster) browse(ctx context.Context, method, path, session string, form url.Values) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.admin.Target.Servers[0]+path, strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set(sessionHeader, session)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if _, err = io.Copy(io.Discard, response.Body); err == nil && response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s answers %s", path, response.Status)
	}
	return response.Header, err
}

// timeUsers has them all act at once, for some time.
func timeUsers(ctx context.Context, users []user, length time.Duration) ([]latency.Sample, error) {
	samples, end := make([]latency.Sample, len(users)), time.Now().Add(length)
	group, ctx := errgroup.WithContext(ctx)
	for i, u := range users {
		group.Go(func() error {
			for began := time.Now(); began.Before(end); began = time.Now() {
				if err := u.act(ctx); err != nil {
					return err
				}
				samples[i] = append(samples[i], time.Since(began))
				time.Sleep(pause)
			}
			return nil
		})
	}
	return samples, group.Wait()
}
