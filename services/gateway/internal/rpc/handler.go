package rpc

import (
	"context"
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
)

// maxRequest is the size of the largest request, over either protocol.
const maxRequest = 2 << 20

// Handler serves gRPC and REST until the context ends. REST goes through the gRPC server, over a
// connection in memory, so that both meet the same guards.
func (s *Server) Handler(ctx context.Context) (http.Handler, error) {
	server := s.grpcServer()
	conn, err := connectInMemory(ctx, server)
	if err != nil {
		return nil, err
	}
	rest := runtime.NewServeMux(
		runtime.WithMarshalerOption(runtime.MIMEWildcard, newJSON()), runtime.SetQueryParameterParser(strictQuery{}), runtime.WithForwardResponseOption(flushFollowing),
		runtime.WithIncomingHeaderMatcher(traceHeader), runtime.WithOutgoingHeaderMatcher(restHeader), runtime.WithErrorHandler(restError))
	if err := ebbv1.RegisterEbbServiceHandler(ctx, rest, conn); err != nil {
		return nil, err
	}
	limited := http.MaxBytesHandler(rest, maxRequest)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isGRPC(r) || strings.HasPrefix(r.URL.Path, "/v1/") {
			ctx := metadata.NewIncomingContext(r.Context(), metadata.Pairs("authorization", r.Header.Get("Authorization")))
			if err := s.checkStranger(ctx, r.URL.Path); err != nil {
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

// Client returns one that meets the same guards as any other, and works until the context ends.
func (s *Server) Client(ctx context.Context) (ebbv1.EbbServiceClient, error) {
	conn, err := connectInMemory(ctx, s.grpcServer())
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

// checkStranger refuses a call without a good token before its body is read into memory.
func (s *Server) checkStranger(ctx context.Context, method string) error {
	if _, err := s.authorize(ctx, method); status.Code(err) == codes.Unauthenticated || status.Code(err) == codes.Unavailable {
		return err
	}
	return nil
}

func restHeader(key string) (string, bool) {
	if key == retryAfterKey {
		return key, true
	}
	return runtime.MetadataHeaderPrefix + key, true
}

var services = []grpc.ServiceDesc{ebbv1.EbbService_ServiceDesc, ebbv1.AgentService_ServiceDesc}

func (s *Server) grpcOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.MaxRecvMsgSize(maxRequest),
		grpc.ChainUnaryInterceptor(s.observeUnary, s.guardUnary, s.admitUnary), grpc.ChainStreamInterceptor(s.observeStream, s.guardStream, s.admitStream),
	}
}

func (s *Server) grpcServer() *grpc.Server {
	server := grpc.NewServer(s.grpcOptions()...)
	for _, service := range services {
		server.RegisterService(&service, s)
	}
	reflection.Register(server)
	return server
}
