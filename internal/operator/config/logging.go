package config

import (
	"errors"
	"flag"
	"os"

	"github.com/go-logr/logr"
	uberzap "go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"gopkg.in/natefinch/lumberjack.v2"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
)

// Logging holds the settings of the log.
type Logging struct {
	zap                         zap.Options
	file                        string
	consoleEncoder, fileEncoder encoding
}

// encoding is a format of the log. It is a flag.Value, whose zero value means json.
type encoding string

func (e *encoding) String() string { return string(*e) }

func (e *encoding) Set(value string) error {
	if value != "json" && value != "console" && value != "" {
		return errors.New("must be json or console")
	}
	*e = encoding(value)
	return nil
}

func (e *encoding) encoder() zapcore.Encoder {
	config := uberzap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.ISO8601TimeEncoder
	if *e == "console" {
		return zapcore.NewConsoleEncoder(config)
	}
	return zapcore.NewJSONEncoder(config)
}

func (l *Logging) bind(flags *flag.FlagSet) {
	l.zap.StacktraceLevel = zapcore.PanicLevel // An error names its object and cause; a trace would bury them.
	l.zap.BindFlags(flags)
	flags.Var(&l.consoleEncoder, "log-stdout-encoder",
		"The log's `format` on standard error: json (default) or console.")
	flags.StringVar(&l.file, "log-file-path", "", "A `file` for a copy of the log. It is rotated at 500 MB.")
	flags.Var(&l.fileEncoder, "log-file-encoder", "The log's `format` in that file: json (default) or console.")
}

// Logger returns the logger that the settings describe.
func (l *Logging) Logger() logr.Logger {
	options := []zap.Opts{zap.UseFlagOptions(&l.zap), zap.WriteTo(os.Stderr), zap.Encoder(l.consoleEncoder.encoder())}
	if l.file != "" {
		file := &lumberjack.Logger{Filename: l.file, MaxSize: 500, MaxBackups: 10, MaxAge: 30}
		copied := zapcore.NewCore(l.fileEncoder.encoder(), zapcore.AddSync(file), zapcore.InfoLevel)
		options = append(options, zap.RawZapOpts(uberzap.WrapCore(func(core zapcore.Core) zapcore.Core {
			return zapcore.NewTee(core, copied)
		})))
	}
	return zap.New(options...)
}
