# frozen_string_literal: true

# Loaded by every Ruby process of a test command, and writes the lines that portable/results/journal.py reads.
# It requires nothing, since a default gem that is active this early can clash with the project's bundle.
module SpikeMinitest
  TEST_FILE = %r{(?:_test|_spec|/(?:test|spec)_(?!helper\.)[^/]*)\.rb\z}.freeze
  USES_MINITEST = /minitest|ActiveSupport::TestCase|rails\/test_help/i.freeze
  ROOT = "#{ENV['SPIKE_ROOT']}/"
  JOURNAL = "#{ENV['SPIKE_OUT']}/minitest.jsonl"

  # Its outermost reporter hears of each test, whichever reporters the project has put inside it.
  module Reporter
    def start
      super
      return unless SpikeMinitest.adopt(self)

      reporters.each { |each| each.options.delete(:fail_fast) if each.respond_to?(:options) && each.options.is_a?(Hash) }
    end

    def prerecord(suite, name)
      SpikeMinitest.started(suite, name) if SpikeMinitest.follows?(self)
      super
    end

    def record(result)
      SpikeMinitest.finished(result) if SpikeMinitest.follows?(self)
      super
    end

    def report
      SpikeMinitest.conclude if SpikeMinitest.follows?(self)
      super
    end
  end

  # Rake's loader and `ruby -e` require one file after another, and would stop at the first that fails.
  module Loader
    def require(name)
      by_script = caller_locations(1, 1).first.path == $PROGRAM_NAME
      super
    rescue ScriptError, StandardError => e
      raise unless by_script && SpikeMinitest.unloaded(File.expand_path(name), e)

      warn e.full_message
    end
  end

  @writer = "#{Process.pid}-#{Time.now.to_f}"
  @running = {}
  @results = []

  class << self
    def attach
      trace = TracePoint.new(:end) do |point|
        next unless Module.instance_method(:name).bind(point.self).call == 'Minitest::CompositeReporter'

        point.self.prepend(Reporter)
        trace.disable
      end
      trace.enable
      TOPLEVEL_BINDING.receiver.extend(Loader) if $PROGRAM_NAME.match?(/\A-e\z|rake_test_loader/)
      script = File.expand_path($PROGRAM_NAME)
      owner = Process.pid
      at_exit { leave(script, $!) if Process.pid == owner } # the first to be set is the last to run
    end

    def adopt(reporter)
      return false if @reporter

      @reporter = reporter
      write('begin')
    end

    def follows?(reporter)
      @reporter.equal?(reporter)
    end

    def started(suite, name)
      (@running[[suite.name, name.to_s]] ||= []) << place(suite, name)
    end

    def finished(result)
      suite = result.respond_to?(:klass) ? result.klass : result.class.name
      where = @running.fetch([suite, result.name.to_s], []).shift || result.source_location
      outcome = result.skipped? ? 'skipped' : result.passed? ? 'passed' : 'failed'
      @results << [*where, "#{suite}::#{result.name}", outcome, result.failures.map(&:message).join("\n")]
    end

    # Tests that were interrupted leave the run without its end.
    def conclude
      complete = @running.each_value.all?(&:empty?)
      flush
      write('end') if complete
    end

    # True if `file` is one of minitest's, and so is now on record.
    def unloaded(file, error)
      file = "#{file}.rb" unless File.file?(file)
      return false unless File.file?(file) && file.start_with?(ROOT) && minitest?(file, error)

      @unloaded = true
      write('unloaded', file, "#{error.class}: #{error.message}")
    end

    private

    def minitest?(file, error)
      text = File.binread(file)
      return false unless file.match?(TEST_FILE) || text.match?(/Minitest::|minitest\/autorun/)
      return true if defined?(::Minitest::Test) || text.match?(USES_MINITEST)

      on_the_way = (error.backtrace_locations || []).map(&:absolute_path).compact.uniq
      on_the_way.any? { |path| path.start_with?(ROOT) && path.include?('helper') && File.binread(path).match?(USES_MINITEST) }
    end

    # The file that has to load for this test to exist. A method may come from a module that files share.
    def place(suite, name)
      file, line = suite.instance_method(name).source_location
      return [File.expand_path(file), line] if file && (file.match?(TEST_FILE) || file == $PROGRAM_NAME)

      [File.expand_path(class_file(suite) || file || $PROGRAM_NAME), line || 0]
    end

    def class_file(suite)
      Object.const_source_location(suite.name)&.first
    rescue NameError # a spec's name is no constant
      nil
    end

    # By line, so that tests of one name are numbered alike whatever the seed.
    def flush
      @running.each do |names, places|
        places.each { |where| @results << [*where, names.join('::'), 'failed', 'The process ended during this test.'] }
      end
      @results.sort_by { |result| result[0, 3] }.each do |file, _, name, outcome, message|
        write(outcome, "#{file}::#{name}", message)
      end
      @running.clear
      @results.clear
    end

    def leave(script, error)
      return flush if @reporter && !@unloaded

      flush
      crashed = error && !(error.is_a?(SystemExit) && error.success?)
      if crashed && (fault = [error, error.cause].compact.find { |each| launcher_fault?(each) })
        write('fault', '', fault.message)
      elsif crashed && !@reporter
        unloaded(script, error)
      end
      write('end') if @journal && !@reporter
      exit 1 if @unloaded && !crashed
    end

    # Bundler or rake did not get as far as a test.
    def launcher_fault?(error)
      error.class.name.to_s.match?(/\A(?:Bundler::|Gem::(?:LoadError|MissingSpec))/) ||
        error.message.start_with?("Don't know how to build task") ||
        (error.backtrace || []).any? { |frame| frame.include?('load_rakefile') }
    end

    def write(kind, subject = '', text = '')
      unless @journal
        @journal = File.open(JOURNAL, 'ab').tap { |file| file.sync = true }
        ENV['SPIKE_NESTED'] = '1'
      end
      @journal.write("[#{[@writer, kind, subject, text].map { |part| quote(part) }.join(',')}]\n")
    end

    def quote(text)
      plain = text[0, 1600].dup.force_encoding('UTF-8').scrub
      %("#{plain.gsub(/["\\\x00-\x1f]/) { |character| format('\\u%04x', character.ord) }}")
    end
  end
end

SpikeMinitest.attach if ENV['SPIKE_OUT'] && !ENV['SPIKE_NESTED']
