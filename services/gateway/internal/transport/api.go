package transport

import (
	"context"
	"log/slog"
	"math"
	"net"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/admission"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/apierror"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authn"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/authz"
	"github.com/ebb-scheduler/ebb/services/gateway/internal/signon"
)

// maxRequest is the size of the largest request, over either protocol.
const maxRequest = 2 << 20

// API is the gRPC services, and the checks that every call passes, in this order, on its way to them.
type API struct {
	Authenticator *authn.Authenticator
	Authorizer    authz.Authorizer
	Limiter       *admission.Limiter

	Users   ebbv1.EbbServiceServer
	Agents  ebbv1.AgentServiceServer
	Bridges ebbv1.BridgeServiceServer
	SignOn  *signon.Service
	Logger  *slog.Logger
}

// Handler serves gRPC and REST until the context ends. REST goes through the gRPC server, over a
// connection in memory, so that both meet the same guards.
func (a *API) Handler(ctx context.Context) (http.Handler, error) {
	server := a.grpcServer()
	conn, err := connectInMemory(ctx, server)
	if err != nil {
		return nil, err
	}
	rest := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, newJSON()), runtime.SetQueryParameterParser(strictQuery{}),
		runtime.WithForwardResponseOption(flushFollowing),
		runtime.WithIncomingHeaderMatcher(traceHeader), runtime.WithOutgoingHeaderMatcher(restHeader),
		runtime.WithErrorHandler(restError))
	if err := ebbv1.RegisterEbbServiceHandler(ctx, rest, conn); err != nil {
		return nil, err
	}
	limited := http.MaxBytesHandler(rest, maxRequest)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if (isGRPC(r) && !authz.NeedsNoToken(r.URL.Path)) || strings.HasPrefix(r.URL.Path, "/v1/") {
			ctx := metadata.NewIncomingContext(r.Context(),
				metadata.Pairs("authorization", r.Header.Get("Authorization")))
			if err := a.checkTokenEarly(ctx); err != nil {
				w.Header().Set("WWW-Authenticate", "Bearer")
				refuse(w, r, status.Convert(err))
				return
			}
		}
		if isGRPC(r) {
			server.ServeHTTP(w, r)
			return
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if !utf8.ValidString(r.URL.Path) {
			refuse(w, r, status.New(codes.InvalidArgument, "the path is not valid UTF-8"))
			return
		}
		limited.ServeHTTP(&singleStatus{ResponseWriter: w}, r)
	}), nil
}

// Client returns an in-process client that meets the same guards as any other, and works until the context ends.
func (a *API) Client(ctx context.Context) (ebbv1.EbbServiceClient, error) {
	conn, err := connectInMemory(ctx, a.grpcServer())
	return ebbv1.NewEbbServiceClient(conn), err
}

func connectInMemory(ctx context.Context, server *grpc.Server) (*grpc.ClientConn, error) {
	inner := bufconn.Listen(1 << 20)
	conn, err := grpc.NewClient("passthrough:inner",
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return inner.DialContext(ctx) }),
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	if err != nil {
		return nil, err
	}
	go server.Serve(inner) //nolint:errcheck // it ends with Stop
	context.AfterFunc(ctx, func() {
		server.Stop()
		_ = conn.Close() // nothing is left to flush
	})
	return conn, nil
}

// checkTokenEarly refuses a call without a good token before its body is read into memory.
func (a *API) checkTokenEarly(ctx context.Context) error {
	if method, _ := grpc.Method(ctx); authz.NeedsNoToken(method) {
		return nil
	}
	if _, err := a.Authenticator.Authenticate(ctx); status.Code(err) == codes.Unauthenticated ||
		status.Code(err) == codes.Unavailable {
		return err
	}
	return nil
}

func restHeader(key string) (string, bool) {
	if key == apierror.RetryAfterHeader {
		return key, true
	}
	return runtime.MetadataHeaderPrefix + key, true
}

// services yields each gRPC service with its implementation, which gRPC takes as any.
func (a *API) services(yield func(grpc.ServiceDesc, any) bool) {
	if yield(ebbv1.EbbService_ServiceDesc, a.Users) && yield(ebbv1.AgentService_ServiceDesc, a.Agents) &&
		yield(ebbv1.BridgeService_ServiceDesc, a.Bridges) {
		yield(ebbv1.SignOnService_ServiceDesc, a.SignOn)
	}
}

func (a *API) unaryChecks() []grpc.UnaryServerInterceptor {
	return []grpc.UnaryServerInterceptor{
		a.observeUnary, exceptSignOn(a.Authenticator.Unary), exceptSignOn(a.Authorizer.Unary), exceptSignOn(a.Limiter.Unary),
	}
}

// exceptSignOn skips a check for the calls that have no token yet. They have limits of their own.
func exceptSignOn(check grpc.UnaryServerInterceptor) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		if authz.NeedsNoToken(info.FullMethod) {
			return handle(ctx, request)
		}
		return check(ctx, request, info, handle)
	}
}

func (a *API) streamChecks() []grpc.StreamServerInterceptor {
	return []grpc.StreamServerInterceptor{
		a.observeStream, a.Authenticator.Stream, a.Authorizer.Stream, a.Limiter.Stream,
	}
}

func (a *API) grpcOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxRequest),
		grpc.ChainUnaryInterceptor(a.unaryChecks()...),
		grpc.ChainStreamInterceptor(a.streamChecks()...),
	}
}

func (a *API) grpcServer() *grpc.Server {
	server := grpc.NewServer(a.grpcOptions()...)
	for service, implementation := range a.services {
		server.RegisterService(&service, implementation)
	}
	reflection.Register(server)
	return server
}
