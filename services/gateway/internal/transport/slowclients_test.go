package transport

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

func impatient() *Limits {
	return &Limits{Connections: 9, PerAddress: 9, Arrival: 300 * time.Millisecond, Stall: 300 * time.Millisecond}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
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
			response, err := transport.RoundTrip(must(http.NewRequestWithContext(t.Context(), http.MethodPost, web.URL,
				body)))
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

func TestAnUnreadStreamIsEndedSoThatItsClientResumes(t *testing.T) {
	expectUnread := func(err error) {
		t.Helper()
		if status.Code(err) != codes.Unavailable || !strings.Contains(err.Error(), "left unread") {
			t.Errorf("got %v, want an error that says that the stream was left unread", err)
		}
	}
	failures := make(chan error, 1)
	server := grpc.NewServer(grpc.StreamInterceptor(impatient().timeStream),
		grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) (err error) {
			for i := 0; i < 1024 && err == nil; i++ {
				err = stream.SendMsg(&ebbv1.Job{Name: strings.Repeat("x", callWindow)})
			}
			failures <- err
			return err
		}))
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	go server.Serve(listener) //nolint:errcheck // it ends with Stop
	defer server.Stop()

	conn := must(grpc.NewClient(listener.Addr().String(),
		grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithStaticStreamWindowSize(callWindow)))
	defer conn.Close()
	stream := must(conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, "/flood/Flood"))
	expectUnread(<-failures)
	var err error
	for err == nil {
		err = stream.RecvMsg(&ebbv1.Job{})
	}
	expectUnread(err)
}
