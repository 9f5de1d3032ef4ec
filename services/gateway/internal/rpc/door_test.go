package rpc

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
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
)

func impatient() *Door {
	return &Door{Connections: 9, PerAddress: 9, Arrival: 300 * time.Millisecond, Stall: 300 * time.Millisecond}
}

// behind returns the address of a stage's API behind a door.
func (s *stage) behind(door *Door, secure *tls.Config) string {
	listener := must(new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0"))
	entrance := door.Entrance(s.server, must(s.server.Handler(s.t.Context())), secure, log.New(io.Discard, "", 0))
	go entrance.Serve(listener)
	s.t.Cleanup(func() { entrance.Shutdown(s.t.Context()) })
	return listener.Addr().String()
}

func dial(t *testing.T, address string, with credentials.TransportCredentials) *grpc.ClientConn {
	conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(with), grpc.WithStaticStreamWindowSize(callWindow)))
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

func TestSlowClientsAreLetGo(t *testing.T) {
	for _, multiplexed := range []bool{false, true} {
		failures := make(chan error, 1)
		web := httptest.NewUnstartedServer(nil)
		web.Config = impatient().web(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, err := io.Copy(io.Discard, r.Body)
			for i := 0; i < 1024 && err == nil; i++ {
				_, err = w.Write(make([]byte, 1<<20))
			}
			failures <- err
		}))
		web.Start()
		t.Cleanup(web.Close)
		transport := &http.Transport{Protocols: &http.Protocols{}}
		transport.Protocols.SetHTTP1(!multiplexed)
		transport.Protocols.SetUnencryptedHTTP2(multiplexed)
		never, silent := io.Pipe()
		for want, body := range map[string]io.Reader{"did not arrive within": never, "": nil} {
			response, err := transport.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodPost, web.URL, body)))
			if failure := <-failures; failure == nil || !strings.Contains(failure.Error(), want) {
				t.Errorf("HTTP/2 %t: the handler met %v, want an error with %q", multiplexed, failure, want)
			}
			if body != nil {
				_ = silent.Close()
			}
			if err == nil {
				_ = response.Body.Close()
			}
		}
	}
}

func TestOneAddressCannotTakeEveryConnection(t *testing.T) {
	address := newStage(t).behind(&Door{Connections: 9, PerAddress: 1, Arrival: time.Minute, Stall: time.Minute}, nil)
	first := must(new(net.Dialer).DialContext(t.Context(), "tcp", address))
	t.Cleanup(func() { _ = first.Close() })
	expect(t, ask(t, &http.Client{}, http.MethodGet, "http://"+address, "", ""), "429 [1]", "127.0.0.1 has 1 connections open")
	_, err := ebbv1.NewEbbServiceClient(dial(t, address, insecure.NewCredentials())).ListNodes(bearing(t, "admin"), &ebbv1.ListNodesRequest{})
	expectStatus(t, err, codes.ResourceExhausted, "127.0.0.1 has 1 connections open")
}

func TestACallThatSendsNoRequestIsEndedAndAStrangersAtOnce(t *testing.T) {
	conn := dial(t, newStage(t).behind(impatient(), nil), insecure.NewCredentials())
	for _, method := range []string{ebbv1.EbbService_ListNodes_FullMethodName, ebbv1.EbbService_ReadEvents_FullMethodName} {
		silent := func(token string) error {
			return must(conn.NewStream(bearing(t, token), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)).RecvMsg(&ebbv1.Job{})
		}
		expectStatus(t, silent("admin"), codes.Unavailable, "did not arrive within")
		expectStatus(t, silent("nobody"), codes.Unauthenticated, "not one of this cluster's")
	}
}

func TestAnUnreadStreamIsEndedSoThatItsClientResumes(t *testing.T) {
	failures := make(chan error, 1)
	server := grpc.NewServer(grpc.StreamInterceptor(impatient().timeStream), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) (err error) {
		for i := 0; i < 1024 && err == nil; i++ {
			err = stream.SendMsg(&ebbv1.Job{Name: strings.Repeat("x", callWindow)})
		}
		failures <- err
		return err
	}))
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	defer server.Stop()

	stream := must(dial(t, listener.Addr().String(), insecure.NewCredentials()).NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, "/flood/Flood"))
	expectStatus(t, <-failures, codes.Unavailable, "left unread")
	var err error
	for err == nil {
		err = stream.RecvMsg(&ebbv1.Job{})
	}
	expectStatus(t, err, codes.Unavailable, "left unread")
}

func TestEveryKindOfClientSharesOneEncryptedPort(t *testing.T) {
	authority := httptest.NewUnstartedServer(nil)
	authority.EnableHTTP2 = true
	authority.StartTLS()
	defer authority.Close()
	address := newStage(t).behind(UsualDoor(), authority.TLS)
	transport, _ := authority.Client().Transport.(*http.Transport)
	trust := transport.TLSClientConfig.RootCAs

	for _, multiplexed := range []bool{false, true} {
		web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trust}, ForceAttemptHTTP2: multiplexed}}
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
