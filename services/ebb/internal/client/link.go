package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"
)

// A link says why a gateway cannot be reached, where the cause is in how either end is set up.
// gRPC calls every such failure Unavailable, which invites its caller to try for ever.
type link struct {
	credentials.TransportCredentials
	address   string
	encrypted bool

	handshake atomic.Pointer[error] // how the last one ended
	worked    atomic.Bool
}

// ClientHandshake keeps the error, of which gRPC passes on only the text.
func (l *link) ClientHandshake(
	ctx context.Context, authority string, raw net.Conn,
) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := l.TransportCredentials.ClientHandshake(ctx, authority, raw)
	l.handshake.Store(&err)
	return conn, info, err
}

func (l *link) explainCall(
	ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, call grpc.UnaryInvoker,
	options ...grpc.CallOption,
) error {
	return l.explain(ctx, call(ctx, method, request, reply, conn, options...))
}

func (l *link) explainStream(
	ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer,
	options ...grpc.CallOption,
) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	return stream, l.explain(ctx, err)
}

func (l *link) explain(ctx context.Context, err error) error {
	if status.Code(err) != codes.Unavailable {
		l.worked.Store(true)
		return err
	}
	switch fault := l.fault(ctx, err); {
	case fault == "":
		return err
	case l.worked.Load(): // an agent must outlast a certificate that is renewed late
		return status.Error(codes.Unavailable, fault)
	default:
		return status.Error(codes.InvalidArgument, fault)
	}
}

func (l *link) fault(ctx context.Context, err error) string {
	handshake := l.handshake.Load()
	switch {
	case handshake == nil || strings.Contains(err.Error(), "Error while dialing"):
	case l.encrypted:
		return l.handshakeFault(*handshake)
	case strings.Contains(err.Error(), "connection error") && l.speaksTLS(ctx):
		return fmt.Sprintf("%s speaks TLS; use https://%[1]s", l.address)
	}
	return ""
}

func (l *link) handshakeFault(err error) string {
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return fmt.Sprintf("%s does not speak TLS; use http://%[1]s, or give ebb up --tls-cert and --tls-key",
			l.address)
	}
	if text := fmt.Sprint(err); strings.Contains(text, "no application protocol") || strings.Contains(text, "ALPN") { // neither has a type
		return l.address + " does not offer HTTP/2; name Ebb's own port, or have the proxy before it pass gRPC on"
	}
	failure, ok := errors.AsType[*tls.CertificateVerificationError](err)
	if !ok {
		return ""
	}
	leaf, subject := failure.UnverifiedCertificates[0], "the certificate of "+l.address
	if wrong, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Sprintf(
			"%s is for %.100q, not %s; reach the server by one of those names, or have it issued for this one", subject,
			namesOf(leaf), wrong.Host)
	}
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return fmt.Sprintf(
			"%s is signed by an unknown authority, %.100q; give that authority's certificate with --ca-file or EBB_CA_FILE", subject, leaf.Issuer)
	}
	if time.Now().After(leaf.NotAfter) {
		return fmt.Sprintf("%s expired at %s; have its operator renew it, or check this machine's clock",
			subject, leaf.NotAfter.Format(time.RFC3339))
	}
	return fmt.Sprintf("%s cannot be trusted (%v); have its operator replace it, or check this machine's clock",
		subject, failure.Err)
}

func namesOf(leaf *x509.Certificate) []string {
	names := append([]string{}, leaf.DNSNames...)
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	return names
}

// speaksTLS asks, since such a server hangs up on gRPC in clear without a word.
func (l *link) speaksTLS(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	conn, err := new(tls.Dialer).DialContext(ctx, "tcp", l.address)
	if err == nil {
		_ = conn.Close() // nothing was sent
		return true
	}
	_, certified := errors.AsType[*tls.CertificateVerificationError](err)
	return certified
}
