package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
)

// These are storage limits of the NATS account, in bytes for all three copies.
const (
	roomyStore = 1 << 40
	// tightStore leaves less than the gateways' default reserve of 512 MiB for each copy.
	tightStore = 1 << 30
	fullStore  = 1
)

// fillStore leaves NATS too little room for new jobs, then no room at all, and then makes room again.
func (r *run) fillStore(ctx context.Context, f Fault) error {
	r.say("leave NATS less room than the reserve, and then none for %v", f.Length)
	before := r.pulse.refusals.Load()
	if err := r.limitStoreUntil(ctx, tightStore, "a submission is refused", func(context.Context) error {
		if r.pulse.refusals.Load() == before {
			return errors.New("none has been")
		}
		return nil
	}); err != nil {
		return err
	}
	if err := r.limitStoreUntil(ctx, fullStore, "NATS refuses a write",
		watchLogs("resource limits exceeded", r.natsProcesses()...)); err != nil {
		return err
	}
	sleep(ctx, f.Length)
	return r.limitStore(roomyStore)
}

func (c *cluster) limitStoreUntil(
	ctx context.Context, limit int64, what string, condition func(context.Context) error,
) error {
	if err := c.limitStore(limit); err != nil {
		return err
	}
	return c.await(ctx, what, condition)
}

// limitStore sets the account's limit, and has the servers that are running reload it.
func (c *cluster) limitStore(limit int64) error {
	if err := os.WriteFile(c.path(accountFile), fmt.Appendf(nil, accountConfig, limit), 0o600); err != nil {
		return err
	}
	for _, s := range c.nats {
		s.Signal(syscall.SIGHUP)
	}
	return nil
}
