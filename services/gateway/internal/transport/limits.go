package transport

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/admission"
	"github.com/ebb-scheduler/ebb/services/internal/codec"
)

const (
	maxHeaders = 64 << 10
	// maxCallsPerConnection is above a user's streams, who so gets a refusal rather than a silent wait.
	maxCallsPerConnection = 2048

	pingAfter = time.Minute
	idleTime  = 10 * time.Minute
)

// Limits bound the connections that clients may hold, and how slowly they may use them.
type Limits struct {
	Connections, PerAddress int
	// Handshake is how long a TLS handshake, or the headers of an HTTP/1 request, may take.
	Handshake time.Duration
	// Arrival is how long a request may take to arrive, and Stall how long an answer may lie unread.
	Arrival, Stall time.Duration

	open admission.Counts
}

// DefaultLimits leaves a quarter of the files that the process may open to the log and the ledger.
func DefaultLimits() *Limits {
	connections := uint64(200_000)
	if files := new(syscall.Rlimit); syscall.Getrlimit(syscall.RLIMIT_NOFILE, files) == nil {
		connections = min(connections, files.Cur/4*3)
	}
	return &Limits{
		Connections: int(connections), PerAddress: min(8192, int(connections)/2),
		Handshake: 10 * time.Second, Arrival: 30 * time.Second, Stall: 5 * time.Minute,
	}
}

// web returns a server of HTTP/1 and HTTP/2 within the limits.
func (l *Limits) web(handler http.Handler) *http.Server {
	server := &http.Server{
		Handler: l.guard(handler), Protocols: &http.Protocols{},
		MaxHeaderBytes: maxHeaders, ReadHeaderTimeout: l.Handshake, ReadTimeout: l.Arrival, IdleTimeout: idleTime,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxCallsPerConnection, SendPingTimeout: pingAfter, PingTimeout: l.Stall,
			WriteByteTimeout: l.Stall,
		},
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if reason := counted(conn).turnedAway; reason != "" {
				return context.WithValue(ctx, turnedAwayKey{}, reason)
			}
			return ctx
		},
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true) // to tell a gRPC client that it is turned away
	return server
}

type turnedAwayKey struct{}

// endlessBodies are those of the calls in which the caller goes on sending.
var endlessBodies = map[string]bool{
	ebbv1.AgentService_Attend_FullMethodName:       true,
	ebbv1.AgentService_ServeSession_FullMethodName: true,
	ebbv1.EbbService_OpenSession_FullMethodName:    true,
}

func (l *Limits) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if reason, ok := r.Context().Value(turnedAwayKey{}).(string); ok {
			w.Header().Set("Retry-After", "1")
			w.Header().Set("Connection", "close")
			refuse(w, r, status.New(codes.ResourceExhausted, reason))
			return
		}
		if isGRPC(r) && endlessBodies[r.URL.Path] {
			_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // HTTP/2 supports it
		} else {
			r = r.WithContext(r.Context()) // a copy, since net/http looks at the body that it made
			r.Body = timedBody{http.MaxBytesReader(w, r.Body, maxRequest+grpcPrefix), l.Arrival}
		}
		watched := watch(w, l.Stall)
		defer watched.finish()
		next.ServeHTTP(watched, r)
	})
}

// grpcPrefix is the bytes before each gRPC message.
const grpcPrefix = 5

func isGRPC(r *http.Request) bool {
	return r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc")
}

// refuse answers a request whose body is not to be read.
func refuse(w http.ResponseWriter, r *http.Request, refusal *status.Status) {
	calls.Add(outcome{unrouted, refusal.Code()}, 1)
	if isGRPC(r) {
		w.Header().Set("Content-Type", "application/grpc")
		w.Header().Set("Grpc-Status", strconv.Itoa(int(refusal.Code())))
		w.Header().Set("Grpc-Message", url.PathEscape(refusal.Message()))
		return
	}
	body, _ := codec.JSON.Marshal(refusal.Proto()) // without it, the code still says much
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(runtime.HTTPStatusFromCode(refusal.Code()))
	_, _ = w.Write(body) // there is nobody else to tell
}
