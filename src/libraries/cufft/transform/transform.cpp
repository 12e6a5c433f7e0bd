/* This file is C++ because KISS FFT's packages have double precision only as a template. */
extern "C" {
#include "libraries/cufft/transform/transform.h"
}

#include <algorithm>
#include <kissfft/kissfft.hh>
#include <new>

namespace {

using number = std::complex<double>;

/* KISS FFT's time grows with the largest prime factor. */
bool has_only_small_factors(size_t length) {
    for (size_t factor = 2; factor < 50; factor++)
        while (length % factor == 0)
            length /= factor;
    return length == 1;
}

/* Other lengths go by Bluestein's way: a convolution with a chirp, whose length is a power of two.
 */
class chirp_transform {
  public:
    chirp_transform(size_t length, bool is_inverse)
        : chirp(length), filter(padded(length)), signal(filter.size()), spectrum(filter.size()),
          forward(filter.size(), false) {
        double angle = (is_inverse ? M_PI : -M_PI) / double(length);
        for (size_t i = 0, square = 0; i < length; square = (square + 2 * i++ + 1) % (2 * length)) {
            chirp[i] = std::polar(1.0, angle * double(square));
            signal[i] = signal[i ? signal.size() - i : 0] = conj(chirp[i]) / double(signal.size());
        }
        forward.transform(signal.data(), filter.data());
    }

    void transform(const number *from, number *to) {
        std::fill(signal.begin(), signal.end(), 0);
        for (size_t i = 0; i < chirp.size(); i++)
            signal[i] = from[i] * chirp[i];
        forward.transform(signal.data(), spectrum.data());
        for (size_t i = 0; i < spectrum.size(); i++)
            spectrum[i] = conj(spectrum[i] * filter[i]);
        forward.transform(spectrum.data(), signal.data());
        for (size_t i = 0; i < chirp.size(); i++)
            to[i] = conj(signal[i]) * chirp[i];
    }

  private:
    static size_t padded(size_t length) {
        return size_t{1} << (64 - __builtin_clzl(2 * length - 2));
    }

    std::vector<number> chirp, filter, signal, spectrum;
    kissfft<double> forward;
};

/* Neighbouring lines are copied out together, so that each cache line is fetched once. */
template <typename method>
void transform_lines(number *values, size_t outer, size_t length, size_t inner, method &&plan) {
    const size_t group = std::min<size_t>(inner, 8);
    std::vector<number> lines(group * length), results(group * length);
    for (; outer--; values += length * inner) {
        for (size_t first = 0; first < inner; first += group) {
            size_t count = std::min(group, inner - first);
            for (size_t i = 0; i < length; i++)
                for (size_t line = 0; line < count; line++)
                    lines[line * length + i] = values[i * inner + first + line];
            for (size_t line = 0; line < count; line++)
                plan.transform(&lines[line * length], &results[line * length]);
            for (size_t i = 0; i < length; i++)
                for (size_t line = 0; line < count; line++)
                    values[i * inner + first + line] = results[line * length + i];
        }
    }
}

} // namespace

bool cuwhy_transform(double *parts, size_t outer, size_t length, size_t inner, bool is_inverse) {
    auto *values = reinterpret_cast<number *>(parts);
    try {
        if (!has_only_small_factors(length))
            transform_lines(values, outer, length, inner, chirp_transform(length, is_inverse));
        else if (length > 1)
            transform_lines(values, outer, length, inner, kissfft<double>(length, is_inverse));
        return true;
    } catch (const std::bad_alloc &) {
        return false;
    }
}
