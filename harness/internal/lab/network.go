package lab

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"time"
)

// serve answers on listener until ctx ends, then drops every connection.
func serve(ctx context.Context, listener net.Listener, handler http.Handler) {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	_ = server.Serve(listener)
}

// forward joins each connection on listener to a new one to address, until ctx ends.
func forward(ctx context.Context, listener net.Listener, address string) {
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer client.Close()
			server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
			if err != nil {
				return
			}
			go func() {
				_, _ = io.Copy(server, client)
				_ = server.Close()
			}()
			_, _ = io.Copy(client, server)
		}()
	}
}

// serveSTS is an HTTPS proxy that answers for STS itself, and connects to nothing.
func (l *lab) serveSTS(ctx context.Context, listener net.Listener) error {
	pair, err := l.authority.Server("sts.amazonaws.com", "sts."+Region+".amazonaws.com")
	if err != nil {
		return err
	}
	certificate, err := tls.X509KeyPair(pair.Cert, pair.Key)
	if err == nil {
		go serve(ctx, tls.NewListener(tunnelListener{listener}, &tls.Config{Certificates: []tls.Certificate{certificate}}), l.cloud)
	}
	return err
}

// A tunnelListener grants the CONNECT request that opens each connection.
type tunnelListener struct{ net.Listener }

func (t tunnelListener) Accept() (net.Conn, error) {
	conn, err := t.Listener.Accept()
	if err == nil {
		// On any other request, the TLS handshake that follows fails.
		_, _ = http.ReadRequest(bufio.NewReader(conn))
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	}
	return conn, err
}

// inProcess is an HTTP client for a handler in this process.
type inProcess struct{ http.Handler }

func (p inProcess) Do(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	if request.Host == "" {
		request.Host = request.URL.Host
	}
	p.ServeHTTP(recorder, request)
	return recorder.Result(), nil
}
