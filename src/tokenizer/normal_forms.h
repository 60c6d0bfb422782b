/* normal_forms.h: Unicode's four normal forms, as Hugging Face's tokenizers computes them. */
#ifndef PRETRAIN_TOKENIZER_NORMAL_FORMS_H
#define PRETRAIN_TOKENIZER_NORMAL_FORMS_H

#include "tokenizer/aligned_text.h"

typedef enum { FORM_NFD, FORM_NFC, FORM_NFKD, FORM_NFKC, FORM_COUNT } NormalForm;

void normal_form_apply(NormalForm form, Rewrite *rewrite);

#endif
