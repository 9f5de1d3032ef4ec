// Package webhook sends signed webhooks that follow the Standard Webhooks specification.
package webhook

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/ebb-scheduler/ebb/services/delivery/internal/endpoint"
	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

const secretPrefix = "whsec_"

// NewSecret returns a signing secret.
func NewSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

// Check holds an address's secret to the standard.
func Check(address endpoint.Address) error {
	encoded, prefixed := strings.CutPrefix(address.Secret, secretPrefix)
	if key, err := base64.StdEncoding.DecodeString(encoded); err != nil || !prefixed || len(key) < 24 || len(key) > 64 {
		return refusal.Invalid.Errorf("a signing secret is %s and then 24 to 64 bytes in base64", secretPrefix)
	}
	return nil
}

// Send makes one try, and returns nil if it succeeds.
func Send(
	ctx context.Context, via http.RoundTripper, to endpoint.Address, id string, body []byte, now time.Time,
) *endpoint.Failure {
	signer, err := standardwebhooks.NewWebhook(to.Secret)
	if err != nil {
		return &endpoint.Failure{Verdict: endpoint.Gone, Reason: "its signing secret cannot be read"}
	}
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return endpoint.Refuse("it cannot be signed")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(body))
	if err != nil {
		return &endpoint.Failure{Verdict: endpoint.Gone, Reason: "its URL cannot be read"}
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "ebb")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)

	exchange := endpoint.Exchange{Via: via}
	response, err := exchange.Client().Do(request)
	if err == nil {
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body) // only so that the connection can be used again
	}
	if exchange.Succeeded() {
		return nil
	}
	return exchange.Failure(err)
}
