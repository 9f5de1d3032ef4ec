// Package certs manages the TLS certificates that ebb up serves: the operator's certificate, and a self-signed one for
// clients on the same machine.
package certs

import (
	"context"
	"crypto/tls"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// Files name a certificate, followed by its chain, and its key. Both are PEM.
type Files struct{ Cert, Key string }

func (f Files) load(now time.Time) (*tls.Certificate, error) {
	chain, err := os.ReadFile(f.Cert)
	if err != nil {
		return nil, refusal.Invalid.Errorf("--tls-cert: %v", err)
	}
	key, err := os.ReadFile(f.Key)
	if err != nil {
		return nil, refusal.Invalid.Errorf("--tls-key: %v", err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	switch {
	case err != nil:
		return nil, refusal.Invalid.Errorf(
			"%s and %s are not a certificate and its key (%v); give the certificate in PEM, then its chain, and the unencrypted key that it was issued for", f.Cert, f.Key, err)
	case now.After(pair.Leaf.NotAfter):
		return nil, refusal.Invalid.Errorf("the certificate in %s expired at %s; renew it",
			f.Cert, pair.Leaf.NotAfter.Format(time.RFC3339))
	case now.Before(pair.Leaf.NotBefore):
		return nil, refusal.Invalid.Errorf("the certificate in %s is not valid until %s; check this machine's clock",
			f.Cert, pair.Leaf.NotBefore.Format(time.RFC3339))
	}
	return &pair, nil
}

// A Keeper holds the last good certificate that its files had.
type Keeper struct {
	files   Files
	logger  *slog.Logger
	current atomic.Pointer[tls.Certificate]
	trouble string // the last that was logged
}

// Keep loads a certificate, which must be good.
func Keep(files Files, logger *slog.Logger) (*Keeper, error) {
	certificate, err := files.load(time.Now())
	if err != nil {
		return nil, err
	}
	k := &Keeper{files: files, logger: logger}
	k.current.Store(certificate)
	return k, nil
}

// Config shows the local certificate, if any, to clients that ask for it by name, and the kept one to the rest.
func (k *Keeper) Config(local *tls.Certificate) *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if local != nil && hello.ServerName == LocalName {
			return local, nil
		}
		return k.current.Load(), nil
	}}
}

// Watch takes up renewals until the context ends. It reads the files rather than ask for notice of
// changes, which would miss a link that is pointed elsewhere, and a network file system.
func (k *Keeper) Watch(ctx context.Context) {
	for ticks := time.Tick(time.Second); ; {
		select {
		case now := <-ticks:
			k.renew(now)
		case <-ctx.Done():
			return
		}
	}
}

func (k *Keeper) renew(now time.Time) {
	old := k.current.Load()
	renewed, err := k.files.load(now)
	if err != nil {
		if trouble := err.Error(); trouble != k.trouble {
			k.trouble = trouble
			k.logger.Warn("the TLS certificate cannot be renewed, so the old one stays", "error", trouble,
				"expires", old.Leaf.NotAfter)
		}
		return
	}
	k.trouble = ""
	if !slices.EqualFunc(renewed.Certificate, old.Certificate, slices.Equal) {
		k.current.Store(renewed)
		k.logger.Info("the TLS certificate is renewed", "expires", renewed.Leaf.NotAfter)
	}
}
