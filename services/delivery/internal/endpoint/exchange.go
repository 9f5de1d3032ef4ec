package endpoint

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	maxAnswer     = 64 << 10
	maxRetryAfter = time.Hour
)

// A Verdict says what to do about a failure.
type Verdict uint8

// The verdicts.
const (
	Transient Verdict = iota // Try again.
	Final                    // This delivery cannot succeed as things stand.
	Gone                     // No delivery can.
)

// A Failure is a try that did not succeed.
type Failure struct {
	Verdict    Verdict
	Reason     string
	MayHaveHad bool // the destination may have acted on the request all the same
	RetryAfter time.Duration
}

func (f *Failure) Error() string { return f.Reason }

// Refuse returns the failure of a delivery that cannot be sent as things stand.
func Refuse(format string, args ...any) *Failure {
	return &Failure{Verdict: Final, Reason: fmt.Sprintf(format, args...)}
}

// An Exchange watches one request, whoever makes it.
type Exchange struct {
	Via    http.RoundTripper
	Status int // 0 if there was no answer

	retryAfter string
	connected  atomic.Bool
}

// Client returns one that follows no redirect, and reads only the start of an answer.
func (x *Exchange) Client() *http.Client {
	return &http.Client{
		Transport: x, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// RoundTrip implements http.RoundTripper.
func (x *Exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.connected.Store(true) }}
	response, err := x.Via.RoundTrip(request.WithContext(httptrace.WithClientTrace(request.Context(), trace)))
	if err == nil {
		x.Status, x.retryAfter = response.StatusCode, response.Header.Get("Retry-After")
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}

// Succeeded reports whether the answer was 2xx.
func (x *Exchange) Succeeded() bool { return x.Status/100 == 2 }

// Failure describes the exchange as one that failed, given the client's error, if it had one.
func (x *Exchange) Failure(err error) *Failure {
	if x.Status == 0 {
		return &Failure{Reason: describe(err), MayHaveHad: x.connected.Load()}
	}
	f := &Failure{
		Reason:     strings.TrimSpace(fmt.Sprintf("answered %d %s", x.Status, http.StatusText(x.Status))),
		MayHaveHad: x.Status/100 != 4 || x.Status == http.StatusConflict || x.Status == http.StatusRequestTimeout,
		RetryAfter: retryAfter(x.retryAfter),
	}
	switch x.Status {
	case http.StatusGone:
		f.Verdict = Gone
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		f.Verdict = Final
	}
	return f
}

func describe(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer in time"
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("%.200s", untrusted)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return fmt.Sprintf("%.200s", network)
	}
	return "the connection ended without an answer"
}

// retryAfter reads seconds or a date.
func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if at, err := http.ParseTime(header); err == nil {
		return min(time.Until(at), maxRetryAfter)
	}
	return 0
}
