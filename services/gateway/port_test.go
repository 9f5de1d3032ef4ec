package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/transport"
)

// behind returns the address of a stage's API behind some limits.
func (s *stage) behind(limits *transport.Limits, secure *tls.Config) string {
	listener := must(new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0"))
	server := transport.NewServer(limits, s.api, must(s.api.Handler(s.t.Context())), secure)
	go server.Serve(listener)
	s.t.Cleanup(func() { server.Shutdown(s.t.Context()) })
	return listener.Addr().String()
}

func dial(t *testing.T, address string, with credentials.TransportCredentials) *grpc.ClientConn {
	conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(with)))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func bearing(t *testing.T, token string) context.Context {
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token)
}

func expectStatus(t *testing.T, err error, code codes.Code, part string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(fmt.Sprint(err), part) {
		t.Errorf("got %v, want %s and %q", err, code, part)
	}
}

func TestOneAddressCannotTakeEveryConnection(t *testing.T) {
	limits := transport.DefaultLimits()
	limits.PerAddress = 1
	address := newStage(t).behind(limits, nil)
	first := must(new(net.Dialer).DialContext(t.Context(), "tcp", address))
	t.Cleanup(func() { _ = first.Close() })
	expect(t, ask(t, &http.Client{}, http.MethodGet, "http://"+address, "", ""), "429 [1]",
		"127.0.0.1 has 1 connections open")
	_, err := ebbv1.NewEbbServiceClient(dial(t, address, insecure.NewCredentials())).ListNodes(bearing(t, "admin"),
		&ebbv1.ListNodesRequest{})
	expectStatus(t, err, codes.ResourceExhausted, "127.0.0.1 has 1 connections open")
}

func TestACallThatSendsNoRequestIsEndedAndAStrangersAtOnce(t *testing.T) {
	impatient := transport.DefaultLimits()
	impatient.Arrival = 300 * time.Millisecond
	conn := dial(t, newStage(t).behind(impatient, nil), insecure.NewCredentials())
	for _, method := range []string{
		ebbv1.EbbService_ListNodes_FullMethodName, ebbv1.EbbService_ReadEvents_FullMethodName,
	} {
		silent := func(token string) error {
			return must(conn.NewStream(bearing(t, token), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true},
				method)).RecvMsg(&ebbv1.Job{})
		}
		expectStatus(t, silent("admin"), codes.Unavailable, "did not arrive within")
		expectStatus(t, silent("nobody"), codes.Unauthenticated, "not one of this cluster's")
	}
}

func TestEveryKindOfClientSharesOneEncryptedPort(t *testing.T) {
	authority := httptest.NewUnstartedServer(nil)
	authority.EnableHTTP2 = true
	authority.StartTLS()
	defer authority.Close()
	address := newStage(t).behind(transport.DefaultLimits(), authority.TLS)
	client, _ := authority.Client().Transport.(*http.Transport)
	trust := client.TLSClientConfig.RootCAs

	for _, multiplexed := range []bool{false, true} {
		web := &http.Client{
			Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trust}, ForceAttemptHTTP2: multiplexed},
		}
		expect(t, ask(t, web, http.MethodGet, "https://"+address+"/v1/nodes", "admin", ""), "200", "")
	}
	expect(t, ask(t, &http.Client{}, http.MethodGet, "http://"+address, "", ""), "400", "HTTPS server")
	// A proxy may offer both protocols, and then send gRPC.
	for _, offered := range [][]string{{"h2"}, {"h2", "http/1.1"}} {
		conn := dial(t, address, credentials.NewTLS(&tls.Config{RootCAs: trust, NextProtos: offered}))
		_, err := ebbv1.NewEbbServiceClient(conn).ListNodes(bearing(t, "admin"), &ebbv1.ListNodesRequest{})
		expectStatus(t, err, codes.OK, "")
	}
}

// A helloOnlyConn sends the first message of a TLS handshake, and drops the rest.
type helloOnlyConn struct {
	net.Conn
	sent bool
}

func (c *helloOnlyConn) Write(data []byte) (int, error) {
	if c.sent {
		return len(data), nil
	}
	c.sent = true
	return c.Conn.Write(data)
}

func TestAHandshakeThatStallsIsClosed(t *testing.T) {
	authority := httptest.NewTLSServer(nil)
	defer authority.Close()
	limits := transport.DefaultLimits()
	limits.Handshake = 300 * time.Millisecond
	address := newStage(t).behind(limits, authority.TLS)
	sendHello := func(protocols ...string) func(net.Conn) {
		return func(conn net.Conn) {
			config := &tls.Config{InsecureSkipVerify: true, NextProtos: protocols} //nolint:gosec // nothing is sent
			_ = tls.Client(&helloOnlyConn{Conn: conn}, config).HandshakeContext(t.Context())
		}
	}
	for name, begin := range map[string]func(net.Conn){
		"silence":           func(net.Conn) {},
		"part of a hello":   func(conn net.Conn) { must(conn.Write([]byte{22, 3, 1})) },
		"gRPC's hello":      sendHello("h2"),
		"a browser's hello": sendHello("h2", "http/1.1"),
	} {
		conn := must(new(net.Dialer).DialContext(t.Context(), "tcp", address))
		must(0, conn.SetDeadline(time.Now().Add(8*time.Second)))
		begin(conn)
		if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("after %s, the connection stays open", name)
		}
		_ = conn.Close()
	}
}
