#include "edgewise/dictionary.h"

#include "base/error.h"

ew_status ew_dictionary_verify(const ew_dictionary *dictionary, ew_error *error) {
    EWI_TRY(ew_array_check(&dictionary->numbers, error));
    EWI_TRY(ew_strings_check(&dictionary->text, error));
    return ew_array_check(&dictionary->slots, error);
}
